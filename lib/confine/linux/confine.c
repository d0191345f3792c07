// Landlock, at the best ABI that the kernel has, and then the seccomp filter.
#include "lib/confine/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/confine/linux/seccomp.h"

// The kernel's interface is spelt out here, because distributions' headers are older than their kernels.
enum {
    ACCESS_EXECUTE = 1 << 0,
    ACCESS_WRITE_FILE = 1 << 1,
    ACCESS_READ_FILE = 1 << 2,
    ACCESS_READ_FOLDER = 1 << 3,
    ACCESS_MAKE_DEVICE = 1 << 6 | 1 << 11,
    ACCESS_OF_ABI_2 = (1 << 14) - 1,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_DEVICE_IOCTL = 1 << 15,
    ACCESS_SOCKET = 1 << 16,
    ACCESS_TO_FILES =
        ACCESS_EXECUTE | ACCESS_WRITE_FILE | ACCESS_READ_FILE | ACCESS_TRUNCATE | ACCESS_DEVICE_IOCTL | ACCESS_SOCKET,
    SCOPE_SOCKETS_AND_SIGNALS = 3,
    RULE_PATH_BENEATH = 1,
    ASK_VERSION = 1,
};
enum { ABI_REFER = 2, ABI_TRUNCATE = 3, ABI_IOCTL = 5, ABI_SCOPES = 6, ABI_SOCKETS = 9 };

typedef struct {
    uint64_t files, network, scopes;
} Ruleset;

typedef struct __attribute__((packed)) {
    uint64_t access;
    int32_t fd;
} PathRule;

static int landlock_abi(void) {
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
}

// The first ABI cannot allow a rename between two folders, which ordinary builds need.
static bool check_abi(int abi, Error *error) {
    return abi >= ABI_REFER || error_set(error, "this kernel has no usable Landlock, so nothing can be confined; boot "
                                                "Linux 5.19 or later, with landlock in its lsm= list");
}

static bool allow(int ruleset, const StringList *paths, uint64_t access, Error *error) {
    for (size_t i = 0; access && i < paths->count; i++) {
        AUTO_CLOSE int fd = open(paths->items[i], O_PATH | O_CLOEXEC);
        struct stat status;
        if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
            continue;
        if (fd < 0 || fstat(fd, &status) != 0)
            return error_errno(error, "cannot open %s", paths->items[i]);
        PathRule rule = {S_ISDIR(status.st_mode) ? access : access & ACCESS_TO_FILES, fd};
        if (syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) != 0)
            return error_errno(error, "Landlock refuses a rule for %s", paths->items[i]);
    }
    return true;
}

static bool restrict_files(const Confinement *confinement, Error *error) {
    int abi = landlock_abi();
    if (!check_abi(abi, error))
        return false;
    uint64_t handled = ACCESS_OF_ABI_2 | (abi >= ABI_TRUNCATE ? ACCESS_TRUNCATE : 0) |
                       (abi >= ABI_IOCTL ? ACCESS_DEVICE_IOCTL : 0) | (abi >= ABI_SOCKETS ? ACCESS_SOCKET : 0);
    Ruleset wanted = {.files = handled, .scopes = abi >= ABI_SCOPES ? SCOPE_SOCKETS_AND_SIGNALS : 0};
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &wanted, sizeof wanted, 0);
    if (ruleset < 0)
        return error_errno(error, "cannot start Landlock");
    return allow(ruleset, &confinement->read, ACCESS_EXECUTE | ACCESS_READ_FILE | ACCESS_READ_FOLDER, error) &&
           allow(ruleset, &confinement->write, handled & ~(ACCESS_MAKE_DEVICE | ACCESS_SOCKET), error) &&
           allow(ruleset, &confinement->sockets, handled & ACCESS_SOCKET, error) &&
           (syscall(SYS_landlock_restrict_self, ruleset, 0) == 0 || error_errno(error, "cannot apply Landlock"));
}

bool confine_self(const Confinement *confinement, Error *error) {
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_errno(error, "cannot give up new privileges");
    return restrict_files(confinement, error) && seccomp_apply(confinement, error);
}

bool confine_covers_sockets(void) {
    return landlock_abi() >= ABI_SOCKETS;
}

char *confine_describe(Error *error) {
    int abi = landlock_abi();
    return check_abi(abi, error) && seccomp_check(error) ? string_format("Landlock ABI %d and seccomp", abi) : NULL;
}
