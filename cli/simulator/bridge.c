#include "cli/simulator/bridge.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/simulator/verbs.h"
#include "lib/base/clock.h"
#include "lib/base/tree.h"
#include "lib/proto/simctl_protocol.h"
#include "lib/proto/wire.h"

static bool answer(Call *call, const StringList *words, Error *error) {
    AUTO_SIMCTL_REQUEST SimctlRequest request = {0};
    if (!simctl_request_parse(words, &request, error))
        return false;
    // An app waits there for the person's answer, and the notes there say what the session may do.
    if (agent_could_write(call->folder, error))
        return error_wrap(error, "the simulator needs a state folder that no agent can write");
    if (!caller_make_folders(call->folder, error))
        return false;
    return verbs_serve(call, &request, error);
}

static void serve_call(Message *event, const char *folder) {
    AUTO_LIST StringList words = {0};
    wire_get_list(event, &words);
    Call call = {.folder = folder};
    call.client = wire_get_descriptor(event);
    call.supervisor = wire_get_descriptor(event);
    Error error = {0};
    if (!wire_finish(event, &error))
        return;
    AUTO_MESSAGE Message end = {.type = SIMCTL_EXIT};
    if (answer(&call, &words, &error)) {
        wire_put_number(&end, (uint64_t)call.status);
        wire_send(call.client, &end, &error);
        return;
    }
    // Hanging up is the usual way to end `log stream`.
    if (error.code == EPIPE)
        return;
    AUTO_MESSAGE Message refusal = {.type = SIMCTL_REFUSED};
    wire_put_text(&refusal, error.message);
    wire_send(call.supervisor, &refusal, &(Error){0});
    wire_reply(call.client, &end, &error);
}

bool bridge_serve(int channel, const char *session, Error *error) {
    AUTO_FREE char *folder = string_format("%s/simulator/%s", caller_state_folder(), session);
    signal(SIGPIPE, SIG_IGN);
    for (;;) {
        AUTO_MESSAGE Message event = {0};
        if (!wire_receive(channel, &event, NO_DEADLINE, error))
            break;
        // The supervisor limits how many run at once. If there is no child, the client sees its socket closed.
        if (fork() == 0) {
            serve_call(&event, folder);
            _exit(0);
        }
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
    }
    // Each call ends when its client or the supervisor has gone.
    while (wait(NULL) > 0)
        continue;
    if (agent_could_write(folder, NULL))
        return true;
    verbs_stop_all(&(Call){.client = -1, .supervisor = -1, .folder = folder});
    return tree_remove(AT_FDCWD, folder, error);
}
