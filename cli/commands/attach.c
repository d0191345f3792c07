#include "cli/client/service.h"
#include "cli/detach/viewer.h"
#include "cli/ui/command.h"
#include "lib/base/loop.h"

static void renew_lease(void *context) {
    const int *control = context;
    AUTO_MESSAGE Message reply = {0};
    if (wire_call(*control, &(Message){.type = CONTROL_RENEW}, &reply, &(Error){0}))
        loop_after((int64_t)wire_get_number(&reply, INT64_MAX) / 2 + 1, renew_lease, context);
}

// It must not run out under a person who is watching.
static void keep_lease(const char *id) {
    static int control;
    AUTO_SERVICE Service service = NO_SERVICE;
    Error ignored;
    if (service_connect(&service, &ignored) && (control = service_connect_session(&service, id, &ignored)) >= 0)
        renew_lease(&control);
}

static int view(const Arguments *arguments, Viewing viewing, Error *error) {
    AUTO_DETACHED Detached detached = {.folder = -1};
    const char *named = arguments_value(arguments, "key");
    char key = 0;
    if (!viewer_parse_key(named ? named : "ctrl-\\", &key, error) ||
        !detached_find(arguments_word(arguments, 0), &detached, error))
        return COMMAND_FAILED;
    if (viewing == VIEWING_ATTACH)
        keep_lease(detached_id(&detached));
    return viewer_run(&detached, viewing, key, error);
}

static int attach(const Arguments *arguments, Error *error) {
    return view(arguments, VIEWING_ATTACH, error);
}

static int logs(const Arguments *arguments, Error *error) {
    return view(arguments, arguments_has(arguments, "follow") ? VIEWING_FOLLOW : VIEWING_SO_FAR, error) < 0
               ? COMMAND_FAILED
               : 0;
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
