// The host's account database. Each change needs root, and may be repeated after a crash.
#pragma once

#include <pwd.h>

#include "lib/base/error.h"

enum { ACCOUNT_NAME_SIZE = 33 };

// The full name of each account that sandvault makes, and of one that the system would not delete. On macOS the first
// may be followed by the account's name.
#define ACCOUNT_COMMENT "sandvault"
#define ACCOUNT_RETIRED_COMMENT "sandvault (retired)"
// Leaves the choice of an ID to the system, from its range for services.
#define ACCOUNT_ANY_ID ((uid_t)-1)

// Makes an account that nobody can log in to, with a group of its own of the same name. It makes no home.
bool account_create(const char *name, uid_t id, const char *home, Error *error);
// Removes the account and its group, and none of its files. One that macOS will not delete is retired instead.
bool account_remove(const char *name, Error *error);
// macOS alone, the two halves of that. Deleting leaves the group, and succeeds if there is no such account.
bool account_delete(const char *name, Error *error);
bool account_retire(const char *name, Error *error);
// Whether its full name says that sandvault made it, and has not retired it.
bool account_is_ours(const struct passwd *user);

bool account_create_group(const char *group, Error *error);
bool account_remove_group(const char *group, Error *error);
bool account_join_group(const char *user, const char *group, Error *error);
// Asks the database, so a change counts without a new login.
bool account_in_group(const struct passwd *user, const char *group);
