// Accounts and groups, changed with the system's own tools: useradd, groupadd and their kin.
#include "lib/base/account.h"

#include <grp.h>
#include <limits.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/process.h"

#define NO_SHELL "/usr/sbin/nologin"

static bool create_group(const char *name, gid_t id, Error *error) {
    if (getgrnam(name))
        return true;
    AUTO_FREE char *id_option = id == ACCOUNT_ANY_ID ? string_copy("--system") : string_format("--gid=%u", id);
    if (process_run((const char *[]){"groupadd", id_option, "--", name, NULL}, error))
        return true;
    // A helper that was killed may have left its own groupadd running, which has made the group in the meantime.
    return getgrnam(name) != NULL;
}

static bool create_user(const char *name, uid_t id, const char *home, Error *error) {
    if (getpwnam(name))
        return true;
    // With no ID to ask for, "--" fills the option's place.
    AUTO_FREE char *id_option = id == ACCOUNT_ANY_ID ? string_copy("--") : string_format("--uid=%u", id);
    // -r makes a system account, which gets no subordinate IDs or mail spool; -l and -M spare it a lastlog and a home.
    const char *command[] = {"useradd", "-rlM", "-c", ACCOUNT_COMMENT, "-s", NO_SHELL, "-d",
                             home,      "-g",   name, id_option,       name, NULL};
    if (process_run(command, error))
        return true;
    // As for the group, an earlier useradd may have won the race.
    return getpwnam(name) != NULL;
}

bool account_create(const char *name, uid_t id, const char *home, Error *error) {
    if (!create_group(name, id, error))
        return error_wrap(error, "cannot make the account %s", name);
    if (!create_user(name, id, home, error))
        return error_wrap(error, "cannot make the account %s", name);
    // Either may have been there already, so check that they are the ones that were asked for.
    const struct passwd *user = getpwnam(name);
    bool has_the_id = user && (id == ACCOUNT_ANY_ID || (user->pw_uid == id && user->pw_gid == id));
    if (!has_the_id)
        return error_set(error, "an account or group named %s exists with another ID; remove or rename it", name);
    return true;
}

bool account_remove(const char *name, Error *error) {
    // Without --force, a process that has died but is not yet reaped makes userdel refuse.
    if (getpwnam(name) && !process_run((const char *[]){"userdel", "--force", "--", name, NULL}, error))
        return false;
    return account_remove_group(name, error);
}

bool account_is_ours(const struct passwd *user) {
    return strcmp(user->pw_gecos, ACCOUNT_COMMENT) == 0;
}

bool account_create_group(const char *group, Error *error) {
    return create_group(group, ACCOUNT_ANY_ID, error);
}

bool account_remove_group(const char *group, Error *error) {
    if (!getgrnam(group))
        return true;
    return process_run((const char *[]){"groupdel", "--", group, NULL}, error);
}

bool account_in_group(const struct passwd *user, const char *group) {
    const struct group *entry = getgrnam(group);
    if (!entry)
        return false;
    gid_t wanted = entry->gr_gid;
    for (char *const *member = entry->gr_mem; *member; member++)
        if (strcmp(*member, user->pw_name) == 0)
            return true;
    // A directory service may list members only from the user's side.
    static gid_t groups[NGROUPS_MAX];
    int count = NGROUPS_MAX;
    if (getgrouplist(user->pw_name, user->pw_gid, groups, &count) < 0)
        return false;
    for (int i = 0; i < count; i++)
        if (groups[i] == wanted)
            return true;
    return false;
}
