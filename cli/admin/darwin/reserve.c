// RUNS AS ROOT, and makes and removes accounts. helper/root/accounts.h says how the reserve is used.
#include "cli/admin/pool.h"
#include "lib/proto/registry.h"

enum { RESERVE_ACCOUNTS = 5 };

// An administrator who changes the range of uids wants no account outside it.
static bool drop_out_of_range(const Settings *settings, ProjectList *reserve, Error *error) {
    for (size_t i = reserve->count; i-- > 0;) {
        Project *spare = &reserve->items[i];
        if (spare->uid >= settings->first_uid && spare->uid <= settings->last_uid)
            continue;
        if (!account_remove(spare->account, error))
            return false;
        *spare = reserve->items[--reserve->count];
    }
    return true;
}

// One that fails stays in the list, not ready, so that the next run finishes it and takes no further uid.
static bool top_up(const Settings *settings, ProjectList *reserve, Error *error) {
    if (!drop_out_of_range(settings, reserve, error))
        return false;
    for (size_t i = 0; i < RESERVE_ACCOUNTS; i++) {
        if (i == reserve->count) {
            Project added = {0};
            if (!registry_take_uid(settings, &added.uid, error))
                return false;
            projects_add(reserve, &added);
        }
        Project *spare = &reserve->items[i];
        spare->ready = pool_make_spare(settings, spare, error);
        if (!spare->ready)
            return false;
    }
    return true;
}

bool pool_fill_reserve(const Settings *settings, size_t *count, Error *error) {
    AUTO_PROJECTS ProjectList reserve = {0};
    if (!registry_read_list(REGISTRY_RESERVE, &reserve, error))
        return false;
    bool is_full = top_up(settings, &reserve, error);
    if (!registry_write_list(REGISTRY_RESERVE, &reserve, error))
        return false;
    *count = reserve.count;
    return is_full;
}
