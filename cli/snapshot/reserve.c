#include "cli/snapshot/reserve.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

#define RESERVE_NAME "reserve"

enum { USUAL_BYTES = 16 << 20, SMALL_DISK_BYTES = 2 << 20 };

static uint64_t lesser(uint64_t first, uint64_t second) {
    return first < second ? first : second;
}

// A disk of under 2G gives less than the usual, and none gives more than a sixteenth of itself.
static uint64_t wanted_size(uint64_t disk, uint64_t extra) {
    uint64_t share = disk / 128 > SMALL_DISK_BYTES ? disk / 128 : SMALL_DISK_BYTES;
    return lesser(lesser(share, USUAL_BYTES) + extra, disk / 16);
}

void reserve_keep(uint64_t extra) {
    AUTO_FREE char *path = path_join(caller_state_folder(), RESERVE_NAME);
    struct statvfs disk;
    if (statvfs(caller_state_folder(), &disk) != 0)
        return;
    struct stat status;
    uint64_t held = stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    uint64_t size = wanted_size((uint64_t)disk.f_blocks * disk.f_frsize, extra);
    size = lesser(size, ((uint64_t)disk.f_bavail * disk.f_frsize + held) / 2);
    // To pass `ulimit -f` would end the process.
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        size = lesser(size, limit.rlim_cur);
    // It is not made anew for every small growth.
    if (held >= size / 4 * 3)
        return;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd >= 0 && !native_allocate(fd, size))
        unlink(path);
}

bool reserve_release(void) {
    AUTO_FREE char *path = path_join(caller_state_folder(), RESERVE_NAME);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    // Some file systems free a deleted file's blocks later, and a truncated one's at the next sync.
    if (ftruncate(fd, 0) == 0)
        native_sync(fd);
    return unlink(path) == 0;
}

void reserve_release_if_short(void) {
    struct statvfs disk;
    if (statvfs(caller_state_folder(), &disk) == 0 && (uint64_t)disk.f_bavail * disk.f_frsize < USUAL_BYTES)
        reserve_release();
}

bool reserve_would_help(const Error *error) {
    return error->code == ENOSPC || error->code == EDQUOT;
}
