// Git LFS: the bodies of its HTTP API, a ticket, and a conversation of git-lfs-transfer. In that, each byte 0xff turns
// from what git sends to what the server sends, or back.
#include <sys/socket.h>

#include "cli/git_bridge/lfs_transfer.h"
#include "helper/gateway/lfs_api.h"
#include "lib/base/descriptor.h"
#include "tests/fuzz/fuzz.h"

#define OID "507eb469b65f5d030e17cc3ea35dc323752d508d2792eacf1134ef56fddbd10f"

enum { MAX_REPLIES = 64, MAX_CONVERSATION_BYTES = 2048 };

static const LfsKey key;

static void try_requests(const Buffer *body) {
    static const char *const paths[] = {"objects/batch", "locks", "locks/1/unlock"};
    AUTO_HEAD HttpHead head = {.method = string_copy("POST")};
    list_add(&head.names, "Content-Type");
    list_add(&head.values, LFS_MEDIA_TYPE);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_LFS_REQUEST LfsRequest request = {0};
        if (!lfs_api_read_request(&head, paths[i], "", body, "host/app", &request, &(Error){0}))
            continue;
        bool is_download = request.operation && strcmp(request.operation, LFS_DOWNLOAD) == 0;
        bool is_empty = request.operation && json_object_size(request.sizes) == 0;
        fuzz_require(request.question || is_download || is_empty);
    }
}

static void try_reply(const Buffer *body) {
    AUTO_JSON *reply = json_loadb(buffer_text(body), body->length, 0, NULL);
    AUTO_JSON *claims = json_object();
    AUTO_JSON *sizes = json_pack("{si}", OID, 1);
    AUTO_JSON *sealed = lfs_api_seal_batch(reply, &(LfsSealing){&key, 1, claims, LFS_DOWNLOAD, sizes, "own"});
    const json_t *object = json_array_get(json_object_get(sealed, "objects"), 0);
    const json_t *actions = json_object_get(object, "actions");
    if (!actions)
        return;
    const json_t *download = json_object_get(actions, LFS_DOWNLOAD);
    fuzz_require(json_object_size(actions) == 1);
    fuzz_require(strcmp(json_text_at(download, "href"), "http://127.0.0.1:1" LFS_TICKET_PATH OID) == 0);
    const char *ticket = json_text_at(json_object_get(download, "header"), "Authorization");
    AUTO_JSON *contents = lfs_ticket_open(&key, ticket + strlen(LFS_TICKET_SCHEME));
    fuzz_require(contents);
}

// The supervisor's replies are all there beforehand, and each is a yes with an offer.
static int make_supervisor(int *its_end) {
    int ends[2];
    fuzz_require(descriptor_socket_pair(ends));
    AUTO_MESSAGE Message reply = {.type = WIRE_OK};
    wire_put_text(&reply, "size=4 id=a");
    AUTO_BUFFER Buffer frames = {0};
    for (int i = 0; i < MAX_REPLIES; i++)
        wire_append_frame(&frames, &reply);
    fuzz_require(descriptor_write_all(ends[1], frames.data, frames.length));
    shutdown(ends[1], SHUT_WR);
    *its_end = ends[1];
    return ends[0];
}

static void try_transfer(const Buffer *input, const char *operation) {
    AUTO_CLOSE int supervisors_end = -1;
    AUTO_CLOSE int supervisor = make_supervisor(&supervisors_end);
    GitCall call = {.stub = -1, .supervisor = supervisor, .repository = "host/app"};
    LfsTransfer transfer = {.operation = operation};
    AUTO(conversation_free) Conversation conversation = {0};
    bool is_servers = true;
    for (size_t i = 0; i < input->length; i++) {
        if (input->data[i] != '\xff') {
            buffer_append(is_servers ? &conversation.from_server : &conversation.from_git, input->data + i, 1);
            continue;
        }
        if (!lfs_transfer_filter(&call, &conversation, &transfer, &(Error){0}))
            return;
        is_servers = !is_servers;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer input = {0};
    buffer_append(&input, size ? (const char *)data : "", size);
    try_requests(&input);
    try_reply(&input);
    fuzz_require(!lfs_ticket_open(&key, buffer_text(&input)));
    if (size > MAX_CONVERSATION_BYTES)
        return 0;
    try_transfer(&input, LFS_DOWNLOAD);
    try_transfer(&input, LFS_UPLOAD);
    return 0;
}
