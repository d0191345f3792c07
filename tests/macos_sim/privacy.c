// macOS's privacy rules, and its kinds of volume. The linker sends these calls here.
#include <errno.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "lib/base/platform.h"
#include "tests/macos_sim/include/macos.h"

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(fstat64);
WRAPPED(lstat64);
WRAPPED(statfs64);

// The CLI has the consent that the person gave to their terminal. What launchd starts has none. This is the strictest
// reading, by which it may not even examine a descriptor that it was sent.
static bool has_consent(void) {
    return strcmp(program_invocation_short_name, "sandvault") == 0;
}

static bool is_guarded(const char *path) {
    int flags = FNM_EXTMATCH | FNM_PATHNAME | FNM_LEADING_DIR;
    return fnmatch("/home/*/@(Documents|Desktop|Downloads)", path, flags) == 0 ||
           fnmatch("/home/*/Library/@(Mobile Documents|CloudStorage)", path, flags) == 0;
}

static int refuse(void) {
    errno = EPERM;
    return -1;
}

int __wrap_fstat64(int fd, struct stat64 *status) {
    char path[PATH_MAX];
    if (!has_consent() && platform_descriptor_path(fd, path) && is_guarded(path))
        return refuse();
    return __real_fstat64(fd, status);
}

int __wrap_lstat64(const char *path, struct stat64 *status) {
    if (!has_consent() && is_guarded(path))
        return refuse();
    return __real_lstat64(path, status);
}

// A tmpfs that is mounted with `nodiratime` plays a removable volume, and one with `sync` a network volume.
int __wrap_statfs64(const char *path, struct statfs64 *system) {
    if (__real_statfs64(path, system) != 0)
        return -1;
    bool is_tmpfs = system->f_type == TMPFS_MAGIC;
    if (is_tmpfs && system->f_flags & ST_NODIRATIME)
        system->f_flags |= MNT_REMOVABLE;
    if (!is_tmpfs || !(system->f_flags & ST_SYNCHRONOUS))
        system->f_flags |= MNT_LOCAL;
    return 0;
}
