#include "cli/git_bridge/bridge.h"

#include <signal.h>
#include <stdlib.h>

#include "cli/git_bridge/connect.h"
#include "cli/git_bridge/sign.h"
#include "lib/base/clock.h"

// By the first, pinentry would ask on the session's terminal. The second is set anew for each connection.
static const char *const dropped_variables[] = {"GPG_TTY", "GIT_PROTOCOL"};

static bool serve(GitCall *call, Error *error) {
    if (!git_call_begin(call, error))
        return false;
    AUTO_MESSAGE Message request = {0};
    if (!wire_receive(call->stub, &request, clock_now_ms() + WIRE_STALL_MS, error))
        return false;
    if (request.type == GIT_CONNECT)
        return git_connect_serve(call, &request, error);
    if (request.type == GIT_SIGN)
        return git_sign_serve(call, &request, error);
    return error_set(error, "unexpected message of type %u", request.type);
}

void git_bridge_serve(int stub, int supervisor, const StringList *settings, const char *settings_fault) {
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(dropped_variables); i++)
        unsetenv(dropped_variables[i]);
    AUTO(git_call_free)
    GitCall call = {.stub = stub, .supervisor = supervisor, .settings = settings, .settings_fault = settings_fault};
    Error error = {0};
    if (serve(&call, &error) || error.code == EPIPE)
        return;
    // A remote that is not listed is left to the ssh inside, and so to the gateway's rules and records.
    if (error.code != GIT_NOT_LISTED)
        git_call_record_denial(&call, &error);
    AUTO_MESSAGE Message refusal = {0};
    wire_reply(stub, &refusal, &error);
}
