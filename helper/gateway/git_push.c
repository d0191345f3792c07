#include "helper/gateway/git_push.h"

#include <string.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/smart_http.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/policy/repository.h"

// In git's protocol: the packet that ends a list, and the capability by which a client accepts error messages.
#define GIT_FLUSH_PACKET "0000"
#define GIT_SIDE_BAND " side-band-64k"

// The person sees every change that they approve, so a push may hold only as many as a question can.
enum { MAX_PUSH_QUESTION_BYTES = 4096 };

// When the `approve --for` of the request's repository runs out. NULL if its secret names no such repository.
static _Atomic int64_t *find_approval(const Fetch *fetch) {
    const BrokeredSecret *brokered = fetch->secrets[0].brokered;
    for (size_t i = 0; i < brokered->repositories.count; i++)
        if (repository_takes_request(brokered->repositories.items[i], fetch->head->method, fetch->path))
            return &brokered->push_approved_until[i];
    return NULL;
}

static bool list_pushed_changes(const Fetch *fetch, StringList *changes) {
    // The server would decode the body, and might then read other changes than those that are read here.
    if (http_header(fetch->head, "content-encoding"))
        return false;
    return smart_http_parse_push(buffer_text(&fetch->body_start), fetch->body_start.length, changes);
}

bool git_push_approve(const Fetch *fetch, Error *error) {
    if (fetch->secret_count == 0 || !smart_http_is_push(fetch->head->method, fetch->path))
        return true;
    AUTO_LIST StringList changes = {0};
    if (!list_pushed_changes(fetch, &changes))
        return http_error(error, 403, "the push does not start with a plain, unsigned list of refs");
    // Before a large push git tries its credentials with a bare flush packet, which changes nothing.
    if (changes.count == 0 && fetch->body_start.length == strlen(GIT_FLUSH_PACKET))
        return true;
    _Atomic int64_t *approved_until = find_approval(fetch);
    if (approved_until && *approved_until > clock_now_ms())
        return true;
    AUTO_FREE char *list = list_join(&changes, ", ");
    int repository_length = (int)(strrchr(fetch->path, '/') - fetch->path);
    AUTO_FREE char *question =
        string_format("push to %s%.*s: %s", fetch->endpoint.host, repository_length, fetch->path, list);
    if (strlen(question) > MAX_PUSH_QUESTION_BYTES)
        return http_error(error, 403, "a push of %zu refs is too long to show for approval; push fewer at a time",
                          changes.count);
    ChannelAnswer answer = channel_ask_text(question);
    if (!answer.yes)
        return http_error(error, 403, "the push was not approved: %s", answer.reason);
    if (approved_until)
        *approved_until = clock_now_ms() + (int64_t)answer.lasts_ms;
    return true;
}

// git shows nothing of a failed POST but its status. It does show what comes on side band 3, and then fails.
bool git_push_refuse(Fetch *fetch, const Error *error) {
    const Buffer *body = &fetch->body_start;
    if (!http_is_from_git(fetch->head) ||
        !memmem(buffer_text(body), body->length, GIT_SIDE_BAND, strlen(GIT_SIDE_BAND)))
        return false;
    AUTO_FREE char *text = string_format("\3sandvault: %s\n", error->message);
    // A packet starts with four digits, which count themselves.
    AUTO_FREE char *packet = string_format("%04zx%s", strlen(text) + 4, text);
    // The reply says that the request succeeded, so all of it is read first, as a server would.
    request_body_skip(&fetch->body);
    client_send_last_reply(fetch->body.client, "200 OK", "Content-Type: application/x-git-receive-pack-result\r\n",
                           packet);
    return true;
}
