#include "helper/gateway/git_push.h"

#include <string.h>

#include "helper/gateway/git_channel.h"
#include "lib/git/pkt_line.h"
#include "lib/git/push.h"
#include "lib/policy/url_path.h"

// The capability by which a client accepts error messages.
#define GIT_SIDE_BAND " side-band-64k"

bool git_push_is_request(const char *method, const char *path) {
    AUTO_FREE char *decoded = url_path_decode(path);
    return strcmp(method, "GET") != 0 && strcasestr(decoded, "/git-receive-pack");
}

static bool list_pushed_changes(const Fetch *fetch, StringList *changes) {
    // The server would decode the body, and might then read other changes than those that are read here.
    if (http_header(fetch->head, "content-encoding"))
        return false;
    const Buffer *body = &fetch->body_start;
    return push_read_list(buffer_text(body), body->length, changes, &(size_t){0}) == PUSH_LIST_WHOLE;
}

bool git_push_approve(const Fetch *fetch, Error *error) {
    if (fetch->secret_count == 0 || !git_push_is_request(fetch->head->method, fetch->path))
        return true;
    AUTO_LIST StringList changes = {0};
    if (!list_pushed_changes(fetch, &changes))
        return http_error(error, 403, PUSH_NOT_PLAIN);
    // Before a large push git tries its credentials with a bare flush packet, which changes nothing.
    if (changes.count == 0 && fetch->body_start.length == strlen(PKT_LINE_FLUSH))
        return true;
    int repository_length = (int)(strrchr(fetch->path, '/') - fetch->path);
    AUTO_FREE char *repository = string_format("%s%.*s", fetch->endpoint.host, repository_length, fetch->path);
    AUTO_FREE char *question = push_question(repository, &changes, error);
    if (!question)
        return http_error(error, 403, "%s", error->message);
    return git_channel_approve(repository, GIT_CHANGE_PUSH, question, "the push", error);
}

// git shows nothing of a failed POST but its status. It does show what comes on side band 3, and then fails.
bool git_push_refuse(Fetch *fetch, const Error *error) {
    const Buffer *body = &fetch->body_start;
    if (!http_is_from_git(fetch->head) ||
        !memmem(buffer_text(body), body->length, GIT_SIDE_BAND, strlen(GIT_SIDE_BAND)))
        return false;
    AUTO_FREE char *text = string_format("\3sandvault: %s", error->message);
    AUTO_BUFFER Buffer packet = {0};
    pkt_line_append(&packet, text);
    // The reply says that the request succeeded, so all of it is read first, as a server would.
    request_body_skip(&fetch->body);
    client_send_last_reply(fetch->body.client, "200 OK", "Content-Type: application/x-git-receive-pack-result\r\n",
                           packet.data);
    return true;
}
