// A file's flags. Linux lets only root lock a file, so the attribute user.uchg stands for `chflags uchg`. Sandvault's
// programs can delete neither a file that has it, nor anything in a folder that has it.
#include <errno.h>
#include <fcntl.h>
#include <sys/attr.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "lib/base/memory.h"

#define LOCK "user.uchg"

__typeof__(unlinkat) __real_unlinkat, __wrap_unlinkat;

static char *path_at(int folder, const char *name) {
    if (folder == AT_FDCWD || name[0] == '/')
        return string_copy(name);
    return string_format("/proc/self/fd/%d/%s", folder, name);
}

static bool is_locked(int folder, const char *name) {
    AUTO_FREE char *path = path_at(folder, name);
    return lgetxattr(path, LOCK, NULL, 0) >= 0;
}

// The answer starts with its own size.
int getattrlistat(int folder, const char *name, void *wanted, void *buffer, size_t size, unsigned long options) {
    uint32_t *fields = buffer;
    fields[0] = (uint32_t)size;
    fields[1] = is_locked(folder, name) ? UF_IMMUTABLE : 0;
    return 0;
}

int setattrlistat(int folder, const char *name, void *wanted, void *buffer, size_t size, uint32_t options) {
    AUTO_FREE char *path = path_at(folder, name);
    return *(uint32_t *)buffer & UF_IMMUTABLE ? lsetxattr(path, LOCK, "", 0, 0) : lremovexattr(path, LOCK);
}

int __wrap_unlinkat(int folder, const char *name, int flags) {
    if (!is_locked(folder, name) && !is_locked(folder, "."))
        return __real_unlinkat(folder, name, flags);
    errno = EPERM;
    return -1;
}
