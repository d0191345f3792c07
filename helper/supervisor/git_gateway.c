#include "helper/supervisor/git_gateway.h"

#include "helper/supervisor/gateway_channel.h"
#include "helper/supervisor/git_approvals.h"
#include "helper/supervisor/git_calls.h"
#include "helper/supervisor/session_policy.h"
#include "lib/policy/git_remote.h"

// `text` may be NULL.
static void answer(uint64_t number, bool yes, const char *reason, const char *text) {
    AUTO_MESSAGE Message message = {0};
    gateway_channel_begin_answer(&message, number, yes, 0, reason);
    if (text)
        wire_put_text(&message, text);
    gateway_channel_send(&message, &(Error){0});
}

static void pass_on_approval(bool approved, uint64_t lasts_ms, const char *reason, void *context) {
    AUTO_FREE uint64_t *number = context;
    answer(*number, approved, reason, NULL);
}

bool git_gateway_ask_change(Message *question, Message *reply, Error *error) {
    const char *repository = wire_get_text(question);
    GitChange change = (GitChange)wire_get_number(question, GIT_CHANGE_LFS);
    const char *text = wire_get_text(question);
    AUTO_FREE uint64_t *number = memory_allocate(1, sizeof *number);
    *number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    git_approvals_ask(repository, change, text, pass_on_approval, TAKE(number));
    return true;
}

bool git_gateway_check_host(Message *question, Message *reply, Error *error) {
    const char *host = wire_get_text(question);
    uint16_t port = (uint16_t)wire_get_number(question, UINT16_MAX);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    Error refusal = {0};
    bool may_reach = git_remote_check_host(session_policy(), session_ceiling(), host, port, &refusal);
    answer(number, may_reach, refusal.message, NULL);
    return true;
}

bool git_gateway_open_ticket(Message *question, Message *reply, Error *error) {
    const char *ticket = wire_get_text(question);
    uint64_t number = wire_get_number(question, UINT64_MAX);
    if (!wire_finish(question, error))
        return false;
    AUTO_JSON *contents = lfs_ticket_open(git_calls_lfs_key(), ticket);
    AUTO_FREE char *text = contents ? json_dumps(contents, JSON_COMPACT) : NULL;
    answer(number, text != NULL, "", text);
    return true;
}
