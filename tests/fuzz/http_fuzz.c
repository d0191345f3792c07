// A connection to the gateway: request heads, their targets and their bodies. The same bytes are also read as a proxy's
// reply to CONNECT.
#include <stdlib.h>
#include <string.h>

#include "helper/gateway/git_push.h"
#include "helper/gateway/request_body.h"
#include "helper/gateway/target.h"
#include "lib/base/descriptor.h"
#include "lib/git/push.h"
#include "lib/policy/url_path.h"
#include "lib/proto/tunnel_reply.h"
#include "tests/fuzz/fuzz.h"

static void check_target(const HttpHead *head) {
    Target target;
    free(http_decode_basic(http_header(head, "authorization")));
    AUTO_FREE char *path = target_parse(head, &target, &(Error){0}) ? url_path_normalise(target.rest) : NULL;
    if (!path)
        return;
    AUTO_FREE char *again = url_path_normalise(path);
    fuzz_require(again && strcmp(again, path) == 0 && !strstr(path, "/../") && !strstr(path, "//"));
    git_push_is_request(head->method, path);
}

static bool read_request(Client *client) {
    AUTO_HEAD HttpHead head = {0};
    AUTO_BUFFER Buffer whole = {0};
    AUTO_LIST StringList changes = {0};
    bool recognised = http_recognise(buffer_text(&client->pending), client->pending.length) == PARSE_DONE;
    if (!client_read_head(client, &head, &(Error){0}))
        return false;
    fuzz_require(recognised && !(head.chunked && head.has_length));
    check_target(&head);
    RequestBody body = request_body_start(client, &head);
    ssize_t count = 0;
    while ((count = request_body_read(&body, buffer_reserve(&whole, 64), 64)) > 0)
        buffer_commit(&whole, (size_t)count);
    push_read_list(buffer_text(&whole), whole.length, &changes, &(size_t){0});
    return count == 0;
}

static void read_tunnel_reply(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer head = {0};
    while (head.length < size && !tunnel_reply_is_whole(&head))
        buffer_append(&head, data + head.length, 1);
    fuzz_require(tunnel_reply_status(&head) <= 999);
    AUTO_FREE char *reason = tunnel_reply_reason(&head);
    fuzz_require(!strpbrk(reason, "\r\n"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_tunnel_reply(data, size);
    // A pipe that has ended: all the input is pending already.
    static int ends[2] = {-1, -1};
    if (ends[0] < 0 && descriptor_pipe(ends))
        descriptor_close(&ends[1]);
    Client client = {ends[0]};
    buffer_append(&client.pending, data, size);
    while (read_request(&client))
        continue;
    buffer_free(&client.pending);
    return 0;
}
