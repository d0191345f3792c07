#include "helper/gateway/git_channel.h"

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"

// A supervisor that was started before an upgrade would hang up on these questions.
static bool is_understood(void) {
    return gateway_settings.decrypts;
}

bool git_channel_approve(const char *repository, GitChange change, const char *question, const char *what,
                         Error *error) {
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_GIT_CHANGE};
    wire_put_text(&message, repository);
    wire_put_number(&message, change);
    wire_put_text(&message, question);
    ChannelAnswer answer = is_understood() ? channel_ask(&message) : channel_ask_text(question);
    if (!answer.yes)
        return http_error(error, 403, "%s was not approved: %s", what, answer.reason);
    return true;
}

bool git_channel_check_host(const Endpoint *endpoint, Error *error) {
    if (!is_understood())
        return http_error(error, 403, "this session began before an upgrade; start a new one for Git LFS");
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_LFS_HOST};
    wire_put_text(&message, endpoint->host);
    wire_put_number(&message, endpoint->port);
    ChannelAnswer answer = channel_ask(&message);
    if (!answer.yes)
        return http_error(error, 403, "%s", answer.reason);
    return true;
}

json_t *git_channel_open_ticket(const char *ticket) {
    if (!is_understood())
        return NULL;
    AUTO_MESSAGE Message message = {.type = GATEWAY_ASK_LFS_TICKET};
    wire_put_text(&message, ticket);
    AUTO_FREE char *contents = channel_ask(&message).text;
    return contents ? json_loads(contents, 0, NULL) : NULL;
}
