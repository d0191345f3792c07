// RUNS AS ROOT, and changes nothing.
#include <sys/mount.h>
#include <unistd.h>

#include "cli/admin/volume.h"

bool volume_check_file_system(const char *path, Error *error) {
    struct statfs system;
    if (statfs(path, &system) != 0)
        return error_errno(error, "cannot examine it");
    // This is the default for an external disk. Every user is then the owner of every file on it.
    if (system.f_flags & MNT_IGNORE_OWNERSHIP)
        return error_set(error, "the volume ignores owners; run: sudo diskutil enableOwnership %s", system.f_mntonname);
    if (pathconf(path, _PC_EXTENDED_SECURITY_NP) <= 0)
        return error_set(error, "its file system has no ACLs, which the shared folders need; use APFS");
    return true;
}
