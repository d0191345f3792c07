// RUNS AS ROOT, and makes and removes accounts.
#include "cli/admin/pool.h"

#include <grp.h>
#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/proto/registry.h"

// The comment field tells our accounts from a person's whose name happens to start the same way.
static void list_accounts(const char *prefix, const char *comment, StringList *names) {
    setpwent();
    for (const struct passwd *user = getpwent(); user; user = getpwent())
        if (text_starts_with(user->pw_name, prefix) && strcmp(user->pw_gecos, comment) == 0)
            list_add_unique(names, user->pw_name);
    endpwent();
}

static bool make_spare(const Settings *settings, uid_t uid, Error *error) {
    AUTO_FREE char *name = string_format("%s%u", POOL_ACCOUNT_PREFIX, uid);
    AUTO_FREE char *home = string_format("%s/homes/%s", settings->volume, name);
    const struct passwd *user = getpwnam(name);
    // No project has had it, so it owns no files and can be made again.
    bool volume_has_changed = user && strcmp(user->pw_dir, home) != 0;
    if (volume_has_changed && !account_remove(name, error))
        return false;
    return account_create(name, uid, home, error);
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
        if (!make_spare(settings, (uid_t)uid, error))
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
    list_accounts(POOL_ACCOUNT_PREFIX, ACCOUNT_COMMENT, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!account_remove(names.items[i], error))
            return false;
    return true;
}

void pool_list_retired(StringList *names) {
    list_accounts("", ACCOUNT_RETIRED_COMMENT, names);
}
