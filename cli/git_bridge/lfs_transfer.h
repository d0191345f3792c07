// The filter for git-lfs-transfer, LFS's protocol that needs nothing but SSH. git-lfs describes it in
// docs/proposals/ssh_adapter.md.
//
// Only known commands reach the server, each written afresh from what was judged. A batch of uploads, a lock and an
// unlock wait for the person. What the server says of each object in a batch is its offer. That may hold a
// credential, so the supervisor keeps it. Only an object that has been offered is moved, and so only one that was
// approved. A ticket would not do here, since git-lfs 3.3 does not send back what a batch gave it.
#pragma once

#include "cli/git_bridge/relay.h"

// The filter's state. Start one with its first field.
typedef struct {
    const char *operation; // LFS_DOWNLOAD or LFS_UPLOAD
    enum { REPLY_GREETING, REPLY_NONE, REPLY_PLAIN, REPLY_BATCH } awaited;
    bool is_sending;     // an object's data is on its way to the server
    uint64_t bytes_left; // of that object
} LfsTransfer;

ConversationFilter lfs_transfer_filter;
