// `attach` and `logs`: joining a detached session, and reading its output.
#include "cli/client/service.h"
#include "cli/detach/viewer.h"
#include "cli/ui/command.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"

// The reply is the lease's length, and it is renewed again halfway through.
static void renew_lease(void *context) {
    const int *control = context;
    AUTO_MESSAGE Message reply = {0};
    if (!wire_call(*control, &(Message){.type = CONTROL_RENEW}, &reply, &(Error){0}))
        return;
    int64_t lease_ms = (int64_t)wire_get_number(&reply, INT64_MAX);
    loop_after(lease_ms / 2 + 1, renew_lease, context);
}

// The lease must not run out under a person who is watching. The loop keeps `control`, so it must outlast the viewing.
static void keep_lease(const char *id, int *control) {
    AUTO_SERVICE Service service = NO_SERVICE;
    Error ignored;
    if (!service_connect(&service, &ignored))
        return;
    *control = service_connect_session(&service, id, &ignored);
    if (*control >= 0)
        renew_lease(control);
}

static int view(const Arguments *arguments, Viewing viewing, Error *error) {
    const char *key_name = arguments_value(arguments, "key");
    char key = 0;
    if (!viewer_parse_key(key_name ? key_name : "ctrl-\\", &key, error))
        return COMMAND_FAILED;
    AUTO_DETACHED Detached detached = {.folder = -1};
    if (!detached_find(arguments_word(arguments, 0), &detached, error))
        return COMMAND_FAILED;
    AUTO_CLOSE int control = -1;
    if (viewing == VIEWING_ATTACH)
        keep_lease(detached_id(&detached), &control);
    int status = viewer_run(&detached, viewing, key, error);
    return status < 0 ? COMMAND_FAILED : status;
}

static int attach(const Arguments *arguments, Error *error) {
    return view(arguments, VIEWING_ATTACH, error);
}

// Its exit status is not the session's.
static int logs(const Arguments *arguments, Error *error) {
    Viewing viewing = arguments_has(arguments, "follow") ? VIEWING_FOLLOW : VIEWING_SO_FAR;
    if (view(arguments, viewing, error) == COMMAND_FAILED)
        return COMMAND_FAILED;
    return 0;
}

static const Option attach_options[] = {{"key", 0, "KEY", "the key that detaches; by default ctrl-\\"}, {0}};
static const Option logs_options[] = {{"follow", 'f', NULL, "go on until the session ends"}, {0}};

const Command command_attach = {
    .name = "attach",
    .usage = "[--key KEY] [ID]",
    .summary = "join a detached session",
    .details = "Ctrl-\\ leaves it running, as does closing the terminal. When the session ends, or if it already has,\n"
               "the exit status is its own. With no ID it is the latest detached session of this project.",
    .examples = "sandvault claude --detach\nsandvault attach\nsandvault attach 3fa9 --key ctrl-q",
    .options = {attach_options},
    .maximum_words = 1,
    .run = attach,
};

const Command command_logs = {
    .name = "logs",
    .usage = "[-f] [ID]",
    .summary = "print a detached session's output",
    .details = "The last 1M of output and errors is kept, also after the session has ended.\n"
               "With no ID it is the latest detached session of this project.",
    .examples = "sandvault run --detach -- make test\nsandvault logs -f",
    .options = {logs_options},
    .maximum_words = 1,
    .run = logs,
};
