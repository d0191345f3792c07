// RUNS AS ROOT, and changes nothing.
#include <errno.h>
#include <stddef.h>
#include <sys/xattr.h>

#include "cli/admin/volume.h"

bool volume_check_file_system(const char *path, Error *error) {
    // ENODATA means that the file system has ACLs, and this folder has none.
    if (getxattr(path, "system.posix_acl_access", NULL, 0) < 0 && errno != ENODATA)
        return error_set(error,
                         "its file system has no ACLs, which the shared folders need; use one such as ext4 or XFS");
    return true;
}
