// What is the same for Git LFS over HTTPS and over SSH: the questions to the person, and tickets. Nothing here does
// input or output.
//
// Over HTTP, an LFS server hands out credentials as it goes. Each is sealed in a ticket before it enters the sandbox,
// and git-lfs sends the ticket back where it would have sent the credential. Its key is made for the session, and stays
// outside. So the agent can neither read nor forge a ticket, and none works once the session has ended.
#pragma once

#include "lib/base/json.h"

#define LFS_DOWNLOAD "download"
#define LFS_UPLOAD "upload"
#define LFS_VERIFY "verify"
#define LFS_MEDIA_TYPE "application/vnd.git-lfs+json"
// A ticket goes to this path of the gateway, in the header "Authorization: Ticket TICKET".
#define LFS_TICKET_PATH "/.lfs/"
#define LFS_TICKET_SCHEME "Ticket "
// What follows that path in the address of a whole API, as opposed to that of one object.
#define LFS_API_LABEL "api"

enum { LFS_MAX_TICKET_BYTES = 32 << 10, LFS_MAX_BATCH_OBJECTS = 2000, LFS_MAX_VERIFY_BYTES = 1024 };

typedef struct {
    unsigned char bytes[32];
} LfsKey;

// The objects of one batch request. Start one as {0}.
typedef struct {
    size_t count;
    uint64_t bytes;
    char first_ids[64]; // for the question
} LfsBatch;

// False unless `oid` is a SHA-256 and the size is sane, or if the batch is over its limit.
bool lfs_batch_add(LfsBatch *batch, const char *oid, uint64_t size);
// `repository` is like "github.com/acme/app.git".
char *lfs_upload_question(const char *repository, const LfsBatch *batch);
char *lfs_lock_question(const char *repository, const char *path);
char *lfs_unlock_question(const char *repository, const char *id, bool by_force);

// The ticket is base64url. NULL if it would be over LFS_MAX_TICKET_BYTES.
char *lfs_ticket_seal(const LfsKey *key, const json_t *contents);
// NULL unless it was sealed with this key.
json_t *lfs_ticket_open(const LfsKey *key, const char *ticket);
// Turns {"href", "header", ...}, which is how a server says where to send a request, into one that leads to the
// gateway at `port`. The ticket holds `claims` with that href and header. `label` ends the new URL, for messages.
// NULL if the action is malformed or too large.
json_t *lfs_seal_action(const LfsKey *key, const json_t *action, const json_t *claims, uint16_t port,
                        const char *label);
