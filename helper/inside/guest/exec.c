// Further commands in the running session, for `sandvault exec`. Each lasts for as long as its caller stays.
#include <signal.h>
#include <sys/wait.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/process.h"
#include "lib/proto/channel_protocol.h"

enum { MAX_COMMANDS = 32 };

typedef struct {
    pid_t pid; // 0 in a free slot
    int caller;
    int terminal; // kept open, so that it lasts while the command closes and reopens it
} Joined;

static Joined commands[MAX_COMMANDS];

static Joined *find_command(pid_t pid) {
    for (size_t i = 0; i < MAX_COMMANDS; i++)
        if (commands[i].pid == pid)
            return &commands[i];
    return NULL;
}

static void drop_caller(Joined *command) {
    if (command->caller >= 0)
        loop_unwatch(command->caller, POLLIN);
    descriptor_close(&command->caller);
}

static void take_signal(void *context) {
    Joined *command = context;
    AUTO_MESSAGE Message message = {0};
    if (wire_receive(command->caller, &message, NO_DEADLINE, &(Error){0})) {
        command_signal(command->pid, (int)wire_get_number(&message, NSIG - 1));
        return;
    }
    drop_caller(command);
    command_signal(command->pid, SIGHUP);
}

// It has the session's variables, and starts where the session's command did.
static bool start(Message *request, Joined *command, Message *reply, Error *error) {
    AUTO_LAUNCH Launch asked = {0};
    launch_get(request, &asked);
    if (!wire_finish(request, error))
        return false;
    if (!command)
        return error_set(error, "the session has %d further commands, which is the limit", MAX_COMMANDS);
    Launch launch = *guest_launch();
    launch.command = asked.command;
    launch.entry = (StringList){0};
    launch.layout = asked.layout;
    launch.seed_files.count = 0;
    AUTO(streams_close) Streams outer = NO_STREAMS;
    pid_t pid = command_start(&launch, false, &outer, &command->terminal, error);
    if (pid < 0)
        return false;
    command->pid = pid;
    streams_put(reply, &outer);
    return true;
}

void exec_start(Message *request) {
    AUTO_CLOSE int caller = wire_take_descriptor(request);
    Joined *command = find_command(0);
    AUTO_MESSAGE Message reply = {0};
    Error error = {0};
    bool has_started = start(request, command, &reply, &error);
    wire_reply(caller, &reply, has_started ? NULL : &error);
    if (!has_started)
        return;
    command->caller = descriptor_take(&caller);
    loop_watch(command->caller, POLLIN, take_signal, command);
}

void exec_take_status(pid_t pid, int status) {
    Joined *command = find_command(pid);
    if (!command)
        return;
    // No shell runs above it to continue it.
    if (WIFSTOPPED(status)) {
        kill(-pid, SIGCONT);
        return;
    }
    AUTO_MESSAGE Message report = {.type = EXEC_EXITED};
    wire_put_number(&report, (uint64_t)process_shell_status(status));
    wire_send(command->caller, &report, &(Error){0});
    drop_caller(command);
    descriptor_close(&command->terminal);
    command->pid = 0;
}
