#include "cli/admin/pool.h"

// Linux always lets the helper make an account.
bool pool_fill_reserve(const Settings *settings, size_t *count, Error *error) {
    *count = 0;
    return true;
}
