#include "helper/gateway/lfs_api.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/body_json.h"
#include "lib/base/text.h"
#include "lib/policy/url_path.h"

#define LOCKS "locks/"
#define UNLOCK "/unlock"

// What the reader of a request's body works on.
typedef struct {
    const char *path, *repository;
    json_t *body;
    LfsRequest *request;
} Reading;

// Each reader refuses a key that it does not know, since some servers match keys in any letter case.
static bool read_batch(const Reading *reading) {
    const char *operation = NULL;
    json_t *objects = NULL, *unread = NULL;
    if (json_unpack(reading->body, "{ss so s?o s?o s?o !}", "operation", &operation, "objects", &objects, "transfers",
                    &unread, "ref", &unread, "hash_algo", &unread) != 0)
        return false;
    bool is_upload = strcmp(operation, LFS_UPLOAD) == 0;
    if (!json_is_array(objects) || (!is_upload && strcmp(operation, LFS_DOWNLOAD) != 0))
        return false;
    LfsRequest *request = reading->request;
    request->operation = is_upload ? LFS_UPLOAD : LFS_DOWNLOAD;
    request->sizes = json_object();
    LfsBatch batch = {0};
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const char *oid = NULL;
        json_int_t size = 0;
        if (json_unpack(json_array_get(objects, i), "{ss sI !}", "oid", &oid, "size", &size) != 0)
            return false;
        if (!lfs_batch_add(&batch, oid, (uint64_t)size))
            return false;
        json_object_set_new(request->sizes, oid, json_integer(size));
    }
    if (is_upload && batch.count > 0)
        request->question = lfs_upload_question(reading->repository, &batch);
    return true;
}

static bool read_lock(const Reading *reading) {
    const char *path = NULL;
    json_t *unread = NULL;
    if (json_unpack(reading->body, "{ss s?o !}", "path", &path, "ref", &unread) != 0)
        return false;
    reading->request->question = lfs_lock_question(reading->repository, path);
    return true;
}

static bool read_unlock(const Reading *reading) {
    int by_force = false;
    json_t *unread = NULL;
    if (json_unpack(reading->body, "{s?b s?o !}", "force", &by_force, "ref", &unread) != 0)
        return false;
    const char *start = reading->path + strlen(LOCKS);
    AUTO_FREE char *id = string_format("%.*s", (int)strcspn(start, "/%;"), start);
    if (strcmp(start + strlen(id), UNLOCK) != 0)
        return false;
    reading->request->question = lfs_unlock_question(reading->repository, id, by_force);
    return true;
}

// It only lists the locks, so it leads to no question.
static bool read_verify(const Reading *reading) {
    json_t *unread = NULL;
    return json_unpack(reading->body, "{s?o s?o s?o !}", "ref", &unread, "cursor", &unread, "limit", &unread) == 0;
}

typedef struct {
    const char *method, *pattern, *what;
    bool (*read)(const Reading *reading); // NULL if it has no body
} ApiEndpoint;

static const ApiEndpoint *find_endpoint(const char *method, const char *path) {
    static const ApiEndpoint endpoints[] = {
        {"POST", "objects/batch", "the upload", read_batch},        {"GET", "locks"},
        {"POST", LOCKS "verify", "the list of locks", read_verify}, {"POST", "locks", "the lock", read_lock},
        {"POST", LOCKS "*" UNLOCK, "the unlock", read_unlock},
    };
    for (size_t i = 0; i < COUNT_OF(endpoints); i++)
        if (strcmp(endpoints[i].method, method) == 0 && url_path_matches(endpoints[i].pattern, path))
            return &endpoints[i];
    return NULL;
}

bool lfs_api_knows(const char *method, const char *path) {
    return find_endpoint(method, path) != NULL;
}

// A server may take parameters from the query too, or read a body of another type as a form.
static bool is_plain_json(const HttpHead *head, const char *query) {
    if (http_header_count(head, "content-type") != 1 || query[0] || http_header(head, "content-encoding"))
        return false;
    const char *type = http_header(head, "content-type");
    return strcmp(type, LFS_MEDIA_TYPE) == 0 || strcasecmp(type, LFS_MEDIA_TYPE "; charset=utf-8") == 0;
}

bool lfs_api_read_request(const HttpHead *head, const char *path, const char *query, const Buffer *body,
                          const char *repository, LfsRequest *request, Error *error) {
    const ApiEndpoint *endpoint = find_endpoint(head->method, path);
    if (!endpoint)
        return http_error(error, 403, "%s %.200s is not a request of Git LFS", head->method, path);
    if (!endpoint->read)
        return true;
    request->what = endpoint->what;
    AUTO_JSON *parsed = body_json_parse(body, &(Error){0});
    if (!is_plain_json(head, query) || !endpoint->read(&(Reading){path, repository, parsed, request}))
        return http_error(error, 403, "the LFS request is not as git-lfs writes one, or has over %d objects",
                          LFS_MAX_BATCH_OBJECTS);
    return true;
}

void lfs_request_free(LfsRequest *request) {
    json_decref(request->sizes);
    free(request->question);
}

static bool has_authorization(json_t *header) {
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(header, name, value) {
        if (strcasecmp(name, "authorization") == 0)
            return true;
    }
    return false;
}

static json_t *seal_action(const json_t *object, const char *name, const LfsSealing *sealing) {
    const char *oid = json_text_at(object, "oid");
    AUTO_JSON *action = json_deep_copy(json_object_get(json_object_get(object, "actions"), name));
    AUTO_JSON *claims = json_deep_copy(sealing->claims);
    json_object_set_new(claims, "action", json_string(name));
    json_object_set(claims, "size", json_object_get(sealing->sizes, oid));
    // Here git-lfs would add the credential that it used for the batch.
    bool needs_own = !json_is_true_at(object, "authenticated") && !has_authorization(json_object_get(action, "header"));
    if (needs_own && sealing->authorization)
        json_object_set_new(claims, "authorization", json_from_text(sealing->authorization));
    return lfs_seal_action(sealing->key, action, claims, sealing->port, oid);
}

// NULL if it is malformed.
static json_t *seal_object(const json_t *object, const LfsSealing *sealing) {
    static const char *const upload_actions[] = {LFS_UPLOAD, LFS_VERIFY, NULL};
    static const char *const download_actions[] = {LFS_DOWNLOAD, NULL};
    AUTO_JSON *sealed =
        json_pack("{sO sO sb sO*}", "oid", json_object_get(object, "oid"), "size", json_object_get(object, "size"),
                  "authenticated", true, "error", json_object_get(object, "error"));
    AUTO_JSON *actions = json_object();
    bool is_upload = strcmp(sealing->operation, LFS_UPLOAD) == 0;
    for (const char *const *name = is_upload ? upload_actions : download_actions; *name; name++) {
        if (!json_is_object(json_object_get(json_object_get(object, "actions"), *name)))
            continue;
        if (json_object_set_new(actions, *name, seal_action(object, *name, sealing)) != 0)
            return NULL;
    }
    if (json_object_size(actions) > 0)
        json_object_set(sealed, "actions", actions);
    return json_incref(sealed);
}

json_t *lfs_api_seal_batch(const json_t *reply, const LfsSealing *sealing) {
    const json_t *objects = json_object_get(reply, "objects");
    const char *transfer = json_text_at(reply, "transfer");
    if (!json_is_array(objects) || json_array_size(objects) > LFS_MAX_BATCH_OBJECTS)
        return NULL;
    // Other kinds of transfer make requests that a ticket does not cover.
    if (transfer[0] && strcmp(transfer, "basic") != 0)
        return NULL;
    AUTO_JSON *sealed = json_array();
    for (size_t i = 0; i < json_array_size(objects); i++) {
        const json_t *object = json_array_get(objects, i);
        if (!json_object_get(sealing->sizes, json_text_at(object, "oid")))
            continue;
        if (json_array_append_new(sealed, seal_object(object, sealing)) != 0)
            return NULL;
    }
    return json_pack("{ss sO}", "transfer", "basic", "objects", sealed);
}
