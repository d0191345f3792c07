#include "cli/git_bridge/call.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/platform.h"

bool git_call_begin(GitCall *call, Error *error) {
    AUTO_MESSAGE Message reply = {0};
    if (!wire_call(call->supervisor, &(Message){.type = GIT_BEGIN}, &reply, error))
        return false;
    call->may_sign = wire_get_number(&reply, 1);
    call->gateway_port = (uint16_t)wire_get_number(&reply, UINT16_MAX);
    size_t key_size = 0;
    const void *key = wire_get_bytes(&reply, &key_size);
    if (key_size != sizeof call->lfs_key)
        return error_set(error, "the supervisor sent no key for tickets");
    memcpy(&call->lfs_key, key, key_size);
    while (wire_has_more(&reply))
        list_add(&call->remotes, wire_get_text(&reply));
    return wire_finish(&reply, error);
}

bool git_call_hung_up(Error *error) {
    error_set(error, "git stopped waiting");
    error->code = EPIPE;
    return false;
}

bool git_call_request(const GitCall *call, const Message *request, Error *error) {
    if (!wire_send(call->supervisor, request, error))
        return false;
    // The stub may have sent more meanwhile, so it is watched only for its end.
    struct pollfd watches[] = {{call->supervisor, POLLIN}, {call->stub, POLLHUP}};
    while (!watches[0].revents) {
        if (platform_poll(watches, COUNT_OF(watches), -1) < 0 && errno != EINTR)
            return error_errno(error, "cannot wait for the supervisor");
        if (watches[1].revents & POLLHUP)
            return git_call_hung_up(error);
    }
    AUTO_MESSAGE Message reply = {0};
    return wire_await(call->supervisor, &reply, NO_DEADLINE, error);
}

bool git_call_ask(const GitCall *call, GitChange change, const char *question, const char *what, Error *error) {
    AUTO_MESSAGE Message request = {.type = GIT_ASK};
    wire_put_number(&request, change);
    wire_put_text(&request, question);
    if (!git_call_request(call, &request, error))
        return error_wrap(error, "%s was not approved", what);
    return true;
}

void git_call_record_denial(const GitCall *call, const Error *error) {
    AUTO_MESSAGE Message request = {.type = GIT_DENIED};
    wire_put_text(&request, error->message);
    git_call_request(call, &request, &(Error){0});
}

const char *git_call_setting(const GitCall *call, const char *key) {
    const char *value = variables_get(call->settings, key);
    return value && value[0] ? value : NULL;
}

bool git_call_check_settings(const GitCall *call, Error *error) {
    if (!call->settings_fault)
        return true;
    return error_set(error,
                     "will not use your git settings, which an agent could have changed: %s; keep a copy elsewhere",
                     call->settings_fault);
}

void git_call_free(GitCall *call) {
    list_free(&call->remotes);
    free(call->repository);
    memory_wipe(&call->lfs_key, sizeof call->lfs_key);
}
