#include "cli/project/acl_parents.h"

#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/mount.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/settings.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

// macOS asks a person before each program may use these, or a removable or network volume. There is nobody to ask on a
// daemon's behalf.
static const char *const guarded[] = {
    "Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage",
};

// An administrator who chose a volume with `setup --volume` has seen to it that the helper may use that one.
static bool is_on_helpers_volume(const struct statfs *system) {
    Settings settings;
    if (!settings_read(&settings, &(Error){0}))
        return false;
    struct statfs helpers;
    if (statfs(settings.volume, &helpers) != 0)
        return false;
    return memcmp(&helpers.f_fsid, &system->f_fsid, sizeof system->f_fsid) == 0;
}

// What macOS guards there, in words for a message. NULL if nothing.
static char *find_guarded(const char *path) {
    const char *rest = path_below(path, caller_home());
    for (size_t i = 0; rest && i < COUNT_OF(guarded); i++) {
        size_t length = strlen(guarded[i]);
        if (strncasecmp(rest, guarded[i], length) == 0 && (rest[length] == '/' || !rest[length]))
            return string_format("~/%s", guarded[i]);
    }
    struct statfs system;
    if (statfs(path, &system) != 0)
        return NULL;
    bool is_local = system.f_flags & MNT_LOCAL;
    bool is_internal = is_local && !(system.f_flags & MNT_REMOVABLE);
    if (is_internal || is_on_helpers_volume(&system))
        return NULL;
    return string_copy(is_local ? "removable volumes" : "network volumes");
}

bool acl_parents_check(const char *path, Error *error) {
    AUTO_FREE char *what = find_guarded(path);
    if (!what)
        return true;
    return error_set(error,
                     "cannot share %s: macOS guards %s for privacy, and Full Disk Access for sandvault would be every "
                     "agent's too; move it elsewhere, such as ~/code, and leave a link behind",
                     path, what);
}

// Bun 1.3 lists each folder above its project, and fails if more than one is closed. The home is that one. So the
// folders between the home and a view, which sandvault itself makes closed, can be listed.
static bool may_list(const char *above, const char *share) {
    AUTO_FREE char *views = path_join(caller_state_folder(), "views");
    return path_below(share, views) && !path_below(caller_home(), above);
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
        if (!acl_grant_passage(folder, project->uid, may_list(above, path), error))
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
