#include "cli/admin/pool.h"

#include <grp.h>
#include <string.h>

#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/proto/registry.h"

static void list_accounts(const char *prefix, const char *comment, StringList *names) {
    setpwent();
    for (const struct passwd *user = NULL; (user = getpwent());)
        if (text_starts_with(user->pw_name, prefix) && strcmp(user->pw_gecos, comment) == 0)
            list_add_unique(names, user->pw_name);
    endpwent();
}

static bool make_spare(const Settings *settings, uid_t uid, Error *error) {
    AUTO_FREE char *name = string_format("%s%u", POOL_ACCOUNT_PREFIX, uid);
    AUTO_FREE char *home = string_format("%s/homes/%s", settings->volume, name);
    const struct passwd *user = getpwnam(name);
    return (!user || strcmp(user->pw_dir, home) == 0 || account_remove(name, error)) &&
           account_create(name, uid, home, error);
}

bool pool_fill(const Settings *settings, size_t wanted, size_t *spare, Error *error) {
    uint64_t uid = 0;
    if (!registry_next_uid(settings, &uid, error))
        return false;
    for (*spare = 0; uid <= settings->last_uid; uid++) {
        bool made = registry_is_spare((uid_t)uid);
        if (!made && (getpwuid((uid_t)uid) || getgrgid((gid_t)uid)))
            continue;
        if (!made && *spare >= wanted)
            break;
        if (!make_spare(settings, (uid_t)uid, error))
            return false;
        ++*spare;
    }
    return *spare >= wanted ||
           error_set(error, "there is room for only %zu spare accounts; raise last_uid in %s", *spare, LAYOUT_SETTINGS);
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
