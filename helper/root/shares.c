#include "helper/root/shares.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

// Never shared, nor is anything in them or around them.
static const char *const reserved[] = {LAYOUT_RESERVED_PATHS};

bool share_locate(int fd, char path[PATH_MAX], Error *error) {
    struct stat opened, named;
    // The second look catches a deleted file, and a path that the caller made up in a mount namespace of their own.
    if (fstat(fd, &opened) != 0 || !platform_descriptor_path(fd, path) || lstat(path, &named) != 0 ||
        opened.st_dev != named.st_dev || opened.st_ino != named.st_ino)
        return error_set(error, "a shared path was deleted, or is not where the helper's view of the disk has it");
    if (!S_ISDIR(opened.st_mode) && !S_ISREG(opened.st_mode))
        return error_set(error, "cannot share %s: only files and folders can be shared", path);
    return platform_descriptor_can_read(fd) || error_set(error, "cannot share %s: it is not open for reading", path);
}

bool share_check(const Monitor *monitor, const Share *share, bool must_own, Error *error) {
    char path[PATH_MAX];
    if (!share_locate(share->fd, path, error))
        return false;
    if (strcmp(path, share->path) != 0)
        return error_set(error, "%s was moved while the session started; try again", share->path);
    AUTO_FREE char *homes = string_format("%s/homes", monitor->settings.volume);
    AUTO_FREE char *shared = string_format("%s/shared", monitor->settings.volume);
    for (size_t i = 0; i < COUNT_OF(reserved) + 2; i++) {
        const char *kept = i == 0 ? homes : i == 1 ? shared : reserved[i - 2];
        if (path_overlaps(path, kept))
            return error_set(error, "cannot share %s: it overlaps %s; share a narrower folder", path, kept);
    }
    if (must_own && share_is_system_path(path))
        return error_set(error, "cannot hand %s to an agent: it is a system folder; work in a folder of your own",
                         path);
    return !must_own || share_is_personal(share, monitor->caller) ||
           error_set(error, "cannot hand %s to an agent: you do not own it; copy it, or share it with --read", path);
}
