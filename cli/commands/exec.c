// `exec`: a further command in a running session. The guest starts it, and this carries its streams.
#include "cli/project/running.h"
#include "cli/tty/relay.h"
#include "cli/ui/command.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/proto/channel_protocol.h"

// A session that has been stopped with Ctrl-Z still answers.
enum { START_PATIENCE_MS = 10000, MAX_STATUS = 255 };

typedef struct {
    int guest;
    int status; // COMMAND_FAILED until the command has ended
} Exec;

// Returns the socket to the guest, or -1.
static int start(const char *id, const Launch *launch, Streams *streams, Error *error) {
    SessionInfo session;
    AUTO_CLOSE int control = running_session_connect(id, &session, error);
    if (control < 0)
        return -1;
    AUTO_MESSAGE Message request = {.type = CONTROL_EXEC};
    AUTO_MESSAGE Message reply = {0};
    launch_put(&request, launch);
    if (!wire_call(control, &request, &reply, error))
        return -1;
    AUTO_CLOSE int guest = wire_take_descriptor(&reply);
    if (!wire_await(guest, &reply, clock_now_ms() + START_PATIENCE_MS, error))
        return -1;
    streams_get(&reply, streams);
    if (!wire_finish(&reply, error))
        return -1;
    return descriptor_take(&guest);
}

static void forward_signal(int signal, void *context) {
    const Exec *exec = context;
    AUTO_MESSAGE Message message = {.type = EXEC_SIGNAL};
    wire_put_number(&message, (uint64_t)signal);
    wire_send(exec->guest, &message, &(Error){0});
}

static void take_exit(void *context) {
    Exec *exec = context;
    AUTO_MESSAGE Message report = {0};
    if (wire_receive(exec->guest, &report, NO_DEADLINE, &(Error){0}) && report.type == EXEC_EXITED)
        exec->status = (int)wire_get_number(&report, MAX_STATUS);
    loop_stop();
}

static int run_exec(const Arguments *arguments, Error *error) {
    if (arguments->rest.count == 0) {
        error_set(error, "there is no command to run; usage: sandvault exec %s", arguments->command->usage);
        return COMMAND_FAILED;
    }
    AUTO_LAUNCH Launch launch = {.directory = string_copy("")};
    list_extend(&launch.command, &arguments->rest);
    relay_describe(arguments_has(arguments, "no-terminal"), &launch.layout);
    AUTO(streams_close) Streams streams = NO_STREAMS;
    AUTO_CLOSE int guest = start(arguments_word(arguments, 0), &launch, &streams, error);
    if (guest < 0)
        return COMMAND_FAILED;
    Exec exec = {guest, COMMAND_FAILED};
    Relay relay = relay_new();
    relay_catch_signals(forward_signal, &exec);
    loop_watch(guest, POLLIN, take_exit, &exec);
    relay_begin(&relay, &launch.layout, &streams);
    loop_run();
    loop_reset();
    if (!relay_end(&relay, error))
        return COMMAND_FAILED;
    if (exec.status == COMMAND_FAILED)
        error_set(error, "the session has ended, and the command with it");
    return exec.status;
}

static const Option exec_options[] = {
    {"no-terminal", 'T', NULL, "give the command pipes alone, and leave your terminal to others"},
    {0},
};

const Command command_exec = {
    .name = "exec",
    .usage = "[-T] [ID] -- CMD...",
    .summary = "run a further command in a running session",
    .details = "It has the session's files, network, variables and limits, and sees its processes. It starts in the\n"
               "folder where the session did. With no ID it is the latest session of this project.",
    .examples = "sandvault exec -- psql\nsandvault exec 3fa9 -- bash",
    .options = {exec_options},
    .maximum_words = 1,
    .takes_rest = true,
    .run = run_exec,
};
