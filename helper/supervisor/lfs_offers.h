// What servers have said of objects in their replies to batches of git-lfs-transfer. git-lfs sends a batch on one
// connection and moves its objects on others, each of which has a bridge of its own, so this is kept here for them all.
#pragma once

#include "lib/proto/git_protocol.h"

// Past 16M in all, the oldest are forgotten.
void lfs_offers_add(const char *repository, GitService service, const char *oid, const char *offer);
// NULL if there is none.
const char *lfs_offers_find(const char *repository, GitService service, const char *oid);
