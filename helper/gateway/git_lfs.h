// A request to Git LFS's API that carries a secret or a ticket. An upload, a lock and an unlock wait for the person,
// and the reply to a batch has its credentials sealed in tickets. lfs_tickets.h serves what git-lfs then sends.
#pragma once

#include "helper/gateway/fetch.h"
#include "lib/git/lfs.h"

// For a request that has been judged by its secrets' rules; true at once unless it is one of LFS's. The start of the
// body has been read. A refusal has code 403.
bool git_lfs_approve(Fetch *fetch, Error *error);
// The same for a request whose `path` below the API's own is known. `claims` name its "repository", and any "secret".
bool git_lfs_approve_at(Fetch *fetch, const char *path, const json_t *claims, Error *error);
// If the client is git-lfs, refuses it in a way that it shows, and returns true.
bool git_lfs_refuse(Fetch *fetch, const Error *error);
// The key of the gateway's own tickets. They may hold an organisation's secret, so it is not the bridges' key, which
// the caller could read.
const LfsKey *git_lfs_key(void);
