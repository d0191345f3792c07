#include "helper/gateway/git_lfs.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

#include "helper/gateway/git_channel.h"
#include "helper/gateway/lfs_api.h"
#include "helper/gateway/settings.h"
#include "lib/base/text.h"
#include "lib/policy/repository.h"

static LfsKey key;

static void make_key(void) {
    randombytes_buf(key.bytes, sizeof key.bytes);
}

const LfsKey *git_lfs_key(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_key);
    return &key;
}

static bool is_success(unsigned status) {
    return status >= 200 && status < 300;
}

static void seal_batch_reply(const Fetch *fetch, Buffer *body) {
    const json_t *notes = fetch->editor_notes;
    LfsSealing sealing = {
        .key = git_lfs_key(),
        .port = gateway_settings.port,
        .claims = json_object_get(notes, "claims"),
        .operation = json_text_at(notes, "operation"),
        .sizes = json_object_get(notes, "sizes"),
        // With a secret, this header holds only its placeholder.
        .authorization = fetch->secret_count > 0 ? http_header(fetch->head, "authorization") : NULL,
    };
    AUTO_JSON *reply = json_loadb(buffer_text(body), body->length, 0, NULL);
    AUTO_JSON *sealed = lfs_api_seal_batch(reply, &sealing);
    AUTO_FREE char *text = sealed ? json_dumps(sealed, JSON_COMPACT) : NULL;
    buffer_free(body);
    // The status has been sent. git-lfs fails on a body that is not JSON, but would wait for ever on an empty list.
    buffer_append_text(body, text ? text : "sandvault: the reply is malformed, or offers no basic transfer\n");
}

static const ReplyEditor batch_editor = {.holds_body = is_success, .edit_body = seal_batch_reply};

bool git_lfs_approve_at(Fetch *fetch, const char *path, const json_t *claims, Error *error) {
    if (!fetch_has_whole_body(fetch))
        return http_error(error, 403, "the LFS request is over the limit of 256K");
    const char *repository = json_text_at(claims, "repository");
    AUTO_LFS_REQUEST LfsRequest request = {0};
    if (!lfs_api_read_request(fetch->head, path, fetch->query, &fetch->body_start, repository, &request, error))
        return false;
    if (request.question && !git_channel_approve(repository, GIT_CHANGE_LFS, request.question, request.what, error))
        return false;
    fetch->is_lfs = true;
    if (!request.operation)
        return true;
    fetch->editor = &batch_editor;
    fetch->editor_notes = json_pack("{so ss sO}", "claims", json_deep_copy(claims), "operation", request.operation,
                                    "sizes", request.sizes);
    return true;
}

static bool is_from_git_lfs(const HttpHead *head) {
    const char *agent = http_header(head, "user-agent");
    return agent && text_starts_with(agent, "git-lfs/");
}

// Whether the server is known to be a code host, which may name any host as its store of objects.
static bool is_code_host(const Fetch *fetch) {
    const BrokeredSecret *brokered = fetch->secrets[0].brokered;
    AUTO_LIST StringList repositories = {0};
    secret_list_repositories(brokered->secret, &brokered->url, &repositories);
    for (size_t i = 0; i < repositories.count; i++)
        if (repository_takes_request(repositories.items[i], fetch->head->method, fetch->path))
            return true;
    return strcmp(fetch->endpoint.host, "github.com") == 0;
}

// Other clients of this API, such as Hugging Face's, use transfers that no ticket covers. They are left alone where
// the policy names no repository and holds no request.
static bool is_left_alone(const Fetch *fetch) {
    const BrokeredSecret *brokered = fetch->secrets[0].brokered;
    bool names_repository = brokered->secret->repositories.count > 0 || text_ends_with(brokered->url.path, ".git");
    return !names_repository && !fetch->route.confirm && !is_from_git_lfs(fetch->head);
}

bool git_lfs_approve(Fetch *fetch, Error *error) {
    const char *api = fetch->secret_count > 0 ? strstr(fetch->path, LFS_API_PATH) : NULL;
    const char *path = api ? api + strlen(LFS_API_PATH) : NULL;
    if (!path || !lfs_api_knows(fetch->head->method, path) || is_left_alone(fetch))
        return true;
    AUTO_FREE char *repository = string_format("%s%.*s", fetch->endpoint.host, (int)(api - fetch->path), fetch->path);
    AUTO_JSON *claims = json_pack("{so ss}", "repository", json_from_text(repository), "secret",
                                  fetch->secrets[0].brokered->secret->name);
    if (!is_code_host(fetch))
        json_object_set_new(claims, "only_host", json_from_text(fetch->endpoint.host));
    return git_lfs_approve_at(fetch, path, claims, error);
}

bool git_lfs_refuse(Fetch *fetch, const Error *error) {
    if (!is_from_git_lfs(fetch->head))
        return false;
    AUTO_FREE char *message = string_format("sandvault: %s", error->message);
    AUTO_JSON *reply = json_pack("{so}", "message", json_from_text(message));
    AUTO_FREE char *body = json_dumps(reply, JSON_COMPACT);
    AUTO_FREE char *status = string_format("%d Refused", error->code);
    client_send_last_reply(fetch->body.client, status, "Content-Type: " LFS_MEDIA_TYPE "\r\n", body);
    return true;
}
