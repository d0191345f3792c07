#include "cli/project/acl_parents.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

// macOS asks a person before each program may use these, and there is nobody to ask on a daemon's behalf.
static const char *const guarded[] = {
    "Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage",
};

bool acl_parents_check(const char *path, Error *error) {
    const char *rest = path_below(path, caller_home());
    for (size_t i = 0; rest && i < COUNT_OF(guarded); i++) {
        size_t length = strlen(guarded[i]);
        if (strncasecmp(rest, guarded[i], length) == 0 && (rest[length] == '/' || !rest[length]))
            return error_set(error,
                             "cannot share %s: macOS guards ~/%s for privacy, and Full Disk Access for sandvault would "
                             "be every agent's too; move it elsewhere, such as ~/code, and leave a link behind",
                             path, guarded[i]);
    }
    return true;
}

bool acl_parents_open(const Project *project, const char *path, Error *error) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        struct stat status;
        if (lstat(above, &status) != 0 || status.st_mode & S_IXOTH)
            continue;
        if (status.st_uid != geteuid())
            return error_set(error, "%s is closed to other users, and is not yours to open; work elsewhere", above);
        AUTO_CLOSE int folder = tree_open(AT_FDCWD, above);
        if (!acl_grant_passage(folder, project->uid, error))
            return error_wrap(error, "cannot let the account through %s", above);
    }
    return true;
}

bool acl_parents_close(const Project *project, const char *path, Error *error) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        AUTO_CLOSE int folder = tree_open(AT_FDCWD, above);
        struct stat status;
        // A folder that is gone, or is not the caller's, has no entry of ours.
        if (fstat(folder, &status) != 0 || status.st_uid != geteuid())
            continue;
        if (!acl_revoke(folder, NULL, &(AclGrant){geteuid(), project->uid, true}, error))
            return error_wrap(error, "%s", above);
    }
    return true;
}
