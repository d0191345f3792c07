// A user's taking of a file, which macOS allows by ACL. The linker sends the call here, and ownership.py does it.
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "tests/macos_sim/machine.h"

__typeof__(fchownat) __real_fchownat, __wrap_fchownat;

int __wrap_fchownat(int folder, const char *name, uid_t owner, gid_t group, int flags) {
    if (geteuid() == 0 || owner != geteuid() || group != (gid_t)-1)
        return __real_fchownat(folder, name, owner, group, flags);
    AUTO_CLOSE int fd = openat(folder, name, O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
    if (fd < 0)
        return -1;
    AUTO_MESSAGE Message reply = {0};
    AUTO_CLOSE int machine = machine_ask((const char *[]){"take", NULL}, fd, &reply, &(Error){0});
    bool is_taken = machine >= 0 && wire_get_number(&reply, 1);
    errno = EPERM;
    return is_taken ? 0 : -1;
}
