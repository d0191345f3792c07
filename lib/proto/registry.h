// The stored list of each caller's projects, which only root can read.
#pragma once

#include "lib/base/settings.h"
#include "lib/proto/project_info.h"

// macOS alone has these two lists, of accounts that no project holds: see helper/root/accounts.h. The second is
// followed by a caller's uid.
#define REGISTRY_RESERVE LAYOUT_PROJECTS "/reserve"
#define REGISTRY_EMPTIED LAYOUT_PROJECTS "/emptied-"

// One lock for every change to the registry and to accounts. Closing the descriptor releases it.
int registry_lock(Error *error);
// Needs no lock, since a list is replaced whole.
bool registry_read(uid_t caller, ProjectList *projects, Error *error);
bool registry_write(uid_t caller, const ProjectList *projects, Error *error);
// The same two for the list in any file.
bool registry_read_list(const char *path, ProjectList *projects, Error *error);
bool registry_write_list(const char *path, const ProjectList *projects, Error *error);
// No project has had this number, or any above it.
bool registry_next_uid(const Settings *settings, uint64_t *next, Error *error);
// Whether `setup` made this uid's account. From the next uid on, such an account waits for a project.
bool registry_is_spare(uid_t uid);
// A number that no project has had before: a spare account's, or one that is free as both a user and a group ID.
bool registry_find_uid(const Settings *settings, uid_t *uid, Error *error);
// The same, and no later project gets it.
bool registry_take_uid(const Settings *settings, uid_t *uid, Error *error);
