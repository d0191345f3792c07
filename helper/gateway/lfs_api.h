// Git LFS's HTTP API, as far as the gateway judges it. git-lfs describes it in docs/api. Nothing here does input or
// output.
#pragma once

#include "helper/gateway/http.h"
#include "lib/git/lfs.h"

#define AUTO_LFS_REQUEST AUTO(lfs_request_free)
// What lies between a repository's path and that of a request.
#define LFS_API_PATH "/info/lfs/"

// One that has been read. Start one as {0}.
typedef struct {
    const char *operation; // of a batch: LFS_DOWNLOAD or LFS_UPLOAD. Else NULL
    json_t *sizes;         // of a batch: each object's size, by its ID
    char *question;        // if it changes anything
    const char *what;      // it is called in a refusal, such as "the upload"
} LfsRequest;

// Whether `path`, which is what follows LFS_API_PATH, is that of a batch or has to do with locks.
bool lfs_api_knows(const char *method, const char *path);
// Reads such a request, with its whole body. It is refused, with code 403, if a server might read it in another way.
bool lfs_api_read_request(const HttpHead *head, const char *path, const char *query, const Buffer *body,
                          const char *repository, LfsRequest *request, Error *error);
void lfs_request_free(LfsRequest *request);

// How the reply to a batch is to be sealed.
typedef struct {
    const LfsKey *key;
    uint16_t port;             // the gateway's
    const json_t *claims;      // for every ticket, which also gets "action" and "size"
    const char *operation;     // as in the request
    const json_t *sizes;       // as in the request
    const char *authorization; // for an action that needs the client's own credential; may be NULL
} LfsSealing;

// The reply, with a ticket in place of each action's address and headers. Only what the request asked for is kept. NULL
// if it is malformed.
json_t *lfs_api_seal_batch(const json_t *reply, const LfsSealing *sealing);
