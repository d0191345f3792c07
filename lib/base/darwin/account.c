// Accounts in the local directory node. Making one takes a dscl call for each key, so an earlier run that was killed
// may have set only the first few.
#include "lib/base/account.h"

#include <grp.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/darwin/system.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"

#define NO_SHELL "/usr/bin/false"

// dscl's exit status is the low byte of the directory's error number, without its sign. -14988 means that the directory
// is busy for the moment, and -14009 that there is no such account.
enum { DSCL_BUSY = 140, DSCL_NOT_FOUND = 185, DSCL_TRIES = 6 };
// The range that macOS leaves to other vendors' services.
enum { FIRST_SERVICE_ID = 450, LAST_SERVICE_ID = 499 };
enum { CACHE_TIMEOUT_MS = 3000 };

static bool dscl(const char *verb, const char *user, const char *key, const char *value, Error *error) {
    AUTO_FREE char *path = string_format("/Users/%s", user);
    for (int tries = 1;; tries++) {
        if (process_run((const char *[]){"dscl", ".", verb, path, key, value, NULL}, error))
            return true;
        if (error->code != DSCL_BUSY || tries == DSCL_TRIES)
            return false;
        clock_sleep_ms(10L << tries);
    }
}

static bool edit_group(const char *action, const char *user, const char *group, Error *error) {
    return process_run((const char *[]){"dseditgroup", "-o", "edit", action, user, "-t", "user", group, NULL}, error);
}

// Look-ups go through a cache, which lags behind a change. This pauses between two of them, and fails at the deadline.
static bool wait_for_cache(int64_t deadline) {
    clock_sleep_ms(10);
    return clock_now_ms() < deadline;
}

static bool choose_service_id(gid_t *id, Error *error) {
    for (*id = LAST_SERVICE_ID; *id >= FIRST_SERVICE_ID; --*id)
        if (!getpwuid(*id) && !getgrgid(*id))
            return true;
    return error_set(error, "every ID from %d to %d is taken; free one", FIRST_SERVICE_ID, LAST_SERVICE_ID);
}

// `id` may be ACCOUNT_ANY_ID, and is then replaced.
static bool create_group(const char *name, gid_t *id, Error *error) {
    if (!getgrnam(name)) {
        if (*id == ACCOUNT_ANY_ID && !choose_service_id(id, error))
            return false;
        AUTO_FREE char *number = string_format("%u", *id);
        if (!process_run((const char *[]){"dseditgroup", "-o", "create", "-i", number, name, NULL}, error))
            return false;
    }
    for (int64_t deadline = clock_now_ms() + CACHE_TIMEOUT_MS; !getgrnam(name);)
        if (!wait_for_cache(deadline))
            break;
    const struct group *made = getgrnam(name);
    if (!made || (*id != ACCOUNT_ANY_ID && made->gr_gid != *id))
        return error_set(error, "the group %s is missing, or has another ID; remove or rename it", name);
    *id = made->gr_gid;
    return true;
}

static bool is_complete(const char *name, uid_t id, const char *home) {
    const struct passwd *user = getpwnam(name);
    return user && user->pw_uid == id && user->pw_gid == id && strcmp(user->pw_dir, home) == 0 &&
           strcmp(user->pw_gecos, ACCOUNT_COMMENT) == 0 && strcmp(user->pw_shell, NO_SHELL) == 0;
}

static bool write_account(const char *name, uid_t id, const char *home, Error *error) {
    const struct passwd *user = getpwnam(name);
    if (user && user->pw_uid != id)
        return error_set(error, "an account of that name exists with another ID; remove or rename it");
    user = getpwuid(id);
    if (user && strcmp(user->pw_name, name) != 0)
        return error_set(error, "uid %u belongs to %s", id, user->pw_name);
    AUTO_FREE char *number = string_format("%u", id);
    // The shell comes last. getpwnam does not show every key, but once it shows the shell, all of them have been set.
    const char *const keys[][2] = {
        {"UniqueID", number},          {"PrimaryGroupID", number}, {"IsHidden", "1"},       {"Password", "*"},
        {"RealName", ACCOUNT_COMMENT}, {"NFSHomeDirectory", home}, {"UserShell", NO_SHELL},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!dscl("-create", name, keys[i][0], keys[i][1], error))
            return error_wrap(error, "if macOS does not let the service make accounts, make some ahead of time with "
                                     "`sudo sandvault setup --accounts 20`");
    for (int64_t deadline = clock_now_ms() + CACHE_TIMEOUT_MS; !is_complete(name, id, home);)
        if (!wait_for_cache(deadline))
            return error_set(error, "its record does not read back as it was written; see: dscl . -read /Users/%s",
                             name);
    return true;
}

static bool is_in_staff(const char *name) {
    const struct passwd *user = getpwnam(name);
    return user && account_in_group(user, "staff");
}

// Every person's home is open to the group staff, so the account must not be in it.
static bool leave_staff(const char *name, Error *error) {
    if (is_in_staff(name) && !edit_group("-d", name, "staff", error))
        return false;
    for (int64_t deadline = clock_now_ms() + CACHE_TIMEOUT_MS; is_in_staff(name);)
        if (!wait_for_cache(deadline))
            return error_set(error, "it stays in the group staff; see: dscl . -read /Groups/staff");
    return true;
}

static bool make_account(const char *name, uid_t id, const char *home, Error *error) {
    if (!create_group(name, &id, error))
        return false;
    if (!is_complete(name, id, home) && !write_account(name, id, home, error))
        return false;
    return leave_staff(name, error);
}

bool account_create(const char *name, uid_t id, const char *home, Error *error) {
    if (!make_account(name, id, home, error))
        return error_wrap(error, "cannot make the account %s", name);
    return true;
}

bool account_remove(const char *name, Error *error) {
    bool is_deleted = dscl("-delete", name, NULL, NULL, error);
    if (is_deleted || error->code == DSCL_NOT_FOUND)
        return account_remove_group(name, error);
    // macOS can refuse this even to root. The account then stays, with its group, so that nobody is given its ID.
    if (!dscl("-create", name, "RealName", ACCOUNT_RETIRED_COMMENT, error))
        return error_wrap(error, "the account %s can be neither deleted nor retired", name);
    return true;
}

bool account_create_group(const char *group, Error *error) {
    return create_group(group, &(gid_t){ACCOUNT_ANY_ID}, error);
}

bool account_remove_group(const char *group, Error *error) {
    if (!getgrnam(group))
        return true;
    return process_run((const char *[]){"dseditgroup", "-o", "delete", group, NULL}, error);
}

bool account_join_group(const char *user, const char *group, Error *error) {
    return edit_group("-a", user, group, error);
}

// This asks the membership service, since a group's own list leaves out its primary and nested members.
bool account_in_group(const struct passwd *user, const char *group) {
    const struct group *entry = getgrnam(group);
    if (!entry)
        return false;
    unsigned char group_uuid[UUID_SIZE], user_uuid[UUID_SIZE];
    if (mbr_gid_to_uuid(entry->gr_gid, group_uuid) != 0)
        return false;
    if (mbr_uid_to_uuid(user->pw_uid, user_uuid) != 0)
        return false;
    int is_member = 0;
    if (mbr_check_membership(user_uuid, group_uuid, &is_member) != 0)
        return false;
    return is_member != 0;
}
