// The part of account.h that only `setup` needs. The helper does not link it.
#include <stddef.h>

#include "lib/base/account.h"
#include "lib/base/process.h"

bool account_join_group(const char *user, const char *group, Error *error) {
    return process_run((const char *[]){"gpasswd", "--add", user, "--", group, NULL}, error);
}
