// RUNS AS ROOT, and makes and removes accounts.
#include "cli/admin/pool.h"

#include <grp.h>
#include <stdio.h>
#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/proto/registry.h"

static bool is_project_account(const struct passwd *user) {
    // The full name tells our accounts from a person's whose name happens to start the same way.
    return text_starts_with(user->pw_name, PROJECT_ACCOUNT_PREFIX) && account_is_ours(user);
}

static bool is_retired(const struct passwd *user) {
    return strcmp(user->pw_gecos, ACCOUNT_RETIRED_COMMENT) == 0;
}

static void list_accounts(bool (*matches)(const struct passwd *user), StringList *names) {
    setpwent();
    for (const struct passwd *user = getpwent(); user; user = getpwent())
        if (matches(user))
            list_add_unique(names, user->pw_name);
    endpwent();
}

bool pool_make_spare(const Settings *settings, Project *spare, Error *error) {
    snprintf(spare->account, sizeof spare->account, "%s%u", POOL_ACCOUNT_PREFIX, spare->uid);
    snprintf(spare->home, sizeof spare->home, "%s/homes/%s", settings->volume, spare->account);
    snprintf(spare->shared, sizeof spare->shared, "%s/shared/%s", settings->volume, spare->account);
    const struct passwd *user = getpwnam(spare->account);
    // No project has had it, so it owns no files and can be made again. Half a record has no home yet.
    bool volume_has_changed = user && strstr(user->pw_dir, "/homes/") && strcmp(user->pw_dir, spare->home) != 0;
    if (volume_has_changed && !account_remove(spare->account, error))
        return false;
    return account_create(spare->account, spare->uid, spare->home, error);
}

static bool id_is_in_use(uint64_t id) {
    return getpwuid((uid_t)id) || getgrgid((gid_t)id);
}

bool pool_fill(const Settings *settings, size_t wanted, size_t *spare, Error *error) {
    uint64_t first = 0;
    if (!registry_next_uid(settings, &first, error))
        return false;
    *spare = 0;
    for (uint64_t uid = first; uid <= settings->last_uid; uid++) {
        // The spare accounts that exist are all checked and counted, even if there are more than are wanted.
        if (!registry_is_spare((uid_t)uid)) {
            if (id_is_in_use(uid))
                continue;
            if (*spare >= wanted)
                break;
        }
        if (!pool_make_spare(settings, &(Project){.uid = (uid_t)uid}, error))
            return false;
        *spare += 1;
    }
    if (*spare < wanted)
        return error_set(error, "there is room for only %zu spare accounts; raise last_uid in %s", *spare,
                         LAYOUT_SETTINGS);
    return true;
}

bool pool_drain(Error *error) {
    AUTO_LIST StringList names = {0};
    list_accounts(is_project_account, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!account_remove(names.items[i], error))
            return false;
    return true;
}

void pool_list_retired(StringList *names) {
    list_accounts(is_retired, names);
}
