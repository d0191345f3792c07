// The caller's side of sharing by ACL: granting, remembering where, and taking it all back.
#pragma once

#include "cli/fs/transaction.h"
#include "lib/proto/plan.h"
#include "lib/proto/project_info.h"

// Before each session: opens the project's shared folder to its account, with whatever the caller has put there since.
bool acl_share_open_shared_folder(const Project *project, Error *error);
// The same for each share of the plan in which the account stands in for the caller.
// Nothing at or below a path in `withheld` gets an entry.
bool acl_share_open_shares(const Project *project, const Plan *plan, const StringList *withheld, Error *error);
// Every path that was ever granted to the project's account.
bool acl_share_list(const Project *project, StringList *paths, Error *error);
// Adds to those the paths that they have once the project's folder is at `to`.
bool acl_share_note_move(const Project *project, const char *to, Error *error);
// Replaces each of the account's files in an open file or folder with the caller's own copy.
bool acl_share_replace_by_copies(const Project *project, int fd, Transaction *transaction, Error *error);
// The same, and removes the account's ACL entries.
bool acl_share_take_back(const Project *project, int fd, Transaction *transaction, Error *error);
