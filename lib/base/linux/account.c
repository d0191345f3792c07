#include "lib/base/account.h"

#include <grp.h>
#include <limits.h>
#include <string.h>

#include "lib/base/memory.h"
#include "lib/base/process.h"

static bool create_group(const char *name, gid_t id, Error *error) {
    AUTO_FREE char *number = string_format("--gid=%u", id);
    const char *command[] = {"groupadd", id == ACCOUNT_ANY_ID ? "--system" : number, "--", name, NULL};
    // A run that an earlier, killed helper started may have won the race.
    return getgrnam(name) || process_run(command, error) || getgrnam(name);
}

bool account_create(const char *name, uid_t id, const char *home, Error *error) {
    AUTO_FREE char *number = string_format("--uid=%u", id);
    // -r makes a system account, which gets no subordinate IDs or mail spool; -l and -M spare it a lastlog and a home.
    const char *uid = id == ACCOUNT_ANY_ID ? "--" : number, *shell = "/usr/sbin/nologin";
    const char *command[] = {"useradd", "-rlM", "-c", ACCOUNT_COMMENT, "-s", shell, "-d", home, "-g", name,
                             uid,       name,   NULL};
    if (!create_group(name, id, error) || !(getpwnam(name) || process_run(command, error) || getpwnam(name)))
        return error_wrap(error, "cannot make the account %s", name);
    const struct passwd *made = getpwnam(name);
    return (made && (id == ACCOUNT_ANY_ID || (made->pw_uid == id && made->pw_gid == id))) ||
           error_set(error, "an account or group named %s exists with another ID; remove or rename it", name);
}

bool account_remove(const char *name, Error *error) {
    // Without --force, a process that has died but is not yet reaped blocks it.
    return (!getpwnam(name) || process_run((const char *[]){"userdel", "--force", "--", name, NULL}, error)) &&
           account_remove_group(name, error);
}

bool account_create_group(const char *group, Error *error) {
    return create_group(group, ACCOUNT_ANY_ID, error);
}

bool account_remove_group(const char *group, Error *error) {
    return !getgrnam(group) || process_run((const char *[]){"groupdel", "--", group, NULL}, error);
}

bool account_join_group(const char *user, const char *group, Error *error) {
    return process_run((const char *[]){"gpasswd", "--add", user, "--", group, NULL}, error);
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
    while (count > 0 && groups[count - 1] != wanted)
        count--;
    return count > 0;
}
