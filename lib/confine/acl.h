// Sharing by access control list. Only a file's owner can change its list, so the caller does it for the caller's files
// and the account for the account's.
#pragma once

#include <sys/stat.h>

#include "lib/base/error.h"

typedef struct {
    uid_t caller, account;
    bool writable; // if not, the account may only read, and new files inherit nothing
} AclGrant;

// These take a file or a folder with all that it holds, follow no link, and pass over what is not ours.
// Granting only adds, and also mends what an owner-only mode or a rename took away.
bool acl_grant_tree(int fd, const AclGrant *grant, Error *error);
bool acl_revoke_tree(int fd, const AclGrant *grant, Error *error);

// The platform's part: one entry of a folder, or `folder` itself if `name` is NULL.
bool acl_grant(int folder, const char *name, const AclGrant *grant, Error *error);
bool acl_revoke(int folder, const char *name, const AclGrant *grant, Error *error);
// False if the status alone shows that acl_grant would do nothing, which spares opening the file.
bool acl_is_needed(const struct stat *status, const AclGrant *grant);
// Whether an entry of a folder has an ACL, as all has that was made in a writable share.
bool acl_is_present(int folder, const char *name);
// macOS alone: lets the account pass through a folder, and list it only if `may_list`. acl_revoke takes that back.
bool acl_grant_passage(int folder, uid_t account, bool may_list, Error *error);
