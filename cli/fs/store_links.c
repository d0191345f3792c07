#include "cli/fs/store_links.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "lib/base/descriptor.h"

bool store_link_is_at(const char *folder, const struct stat *status) {
    if (!S_ISREG(status->st_mode) || status->st_nlink < 2 || status->st_uid != geteuid())
        return false;
    return strstr(folder, "node_modules") || strstr(folder, "site-packages");
}

static bool replace_by_copy(int folder, const char *name, const char *copy, mode_t mode, Error *error) {
    if (!copy_as_own(folder, name, folder, copy, error))
        return false;
    AUTO_CLOSE int fd = openat(folder, copy, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fchmod(fd, mode) != 0)
        return error_errno(error, "cannot set its mode");
    if (renameat(folder, copy, folder, name) != 0)
        return error_errno(error, "cannot replace it");
    return true;
}

bool store_link_separate(int folder, const char *name, const struct stat *status, Error *error) {
    AUTO_FREE char *copy = string_format(".sandvault-copy-%08x", randombytes_random());
    if (replace_by_copy(folder, name, copy, status->st_mode & 0777, error))
        return true;
    unlinkat(folder, copy, 0);
    return false;
}
