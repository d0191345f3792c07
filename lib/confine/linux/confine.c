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
    ACCESS_MAKE_CHARACTER_DEVICE = 1 << 6,
    ACCESS_MAKE_BLOCK_DEVICE = 1 << 11,
    ACCESS_OF_ABI_2 = (1 << 14) - 1,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_DEVICE_IOCTL = 1 << 15,
    ACCESS_SOCKET = 1 << 16,
    ACCESS_TO_FILES =
        ACCESS_EXECUTE | ACCESS_WRITE_FILE | ACCESS_READ_FILE | ACCESS_TRUNCATE | ACCESS_DEVICE_IOCTL | ACCESS_SOCKET,
    ACCESS_OF_READERS = ACCESS_EXECUTE | ACCESS_READ_FILE | ACCESS_READ_FOLDER,
    ACCESS_NOT_OF_WRITERS = ACCESS_MAKE_CHARACTER_DEVICE | ACCESS_MAKE_BLOCK_DEVICE | ACCESS_SOCKET,
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
    RULE_PATH_BENEATH = 1,
    ASK_VERSION = 1,
};
// The version of Landlock that brought each feature.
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
    if (abi < ABI_REFER)
        return error_set(error, "this kernel has no usable Landlock, so nothing can be confined; boot "
                                "Linux 5.19 or later, with landlock in its lsm= list");
    return true;
}

static bool allow_path(int ruleset, const char *path, uint64_t access, Error *error) {
    AUTO_CLOSE int fd = open(path, O_PATH | O_CLOEXEC);
    // What this process cannot reach gets no rule, and so stays denied.
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES))
        return true;
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot examine %s", path);
    // Landlock refuses a rule that gives a file the rights that only a folder can have.
    PathRule rule = {.access = S_ISDIR(status.st_mode) ? access : access & ACCESS_TO_FILES, .fd = fd};
    if (syscall(SYS_landlock_add_rule, ruleset, RULE_PATH_BENEATH, &rule, 0) != 0)
        return error_errno(error, "Landlock refuses a rule for %s", path);
    return true;
}

static bool allow_paths(int ruleset, const StringList *paths, uint64_t access, Error *error) {
    // This kernel does not know the right, so it does not deny it either.
    if (access == 0)
        return true;
    for (size_t i = 0; i < paths->count; i++)
        if (!allow_path(ruleset, paths->items[i], access, error))
            return false;
    return true;
}

// All that this version of Landlock can deny. Each right is denied wherever no rule allows it.
static Ruleset strictest_ruleset(int abi) {
    Ruleset ruleset = {.files = ACCESS_OF_ABI_2};
    if (abi >= ABI_TRUNCATE)
        ruleset.files |= ACCESS_TRUNCATE;
    if (abi >= ABI_IOCTL)
        ruleset.files |= ACCESS_DEVICE_IOCTL;
    if (abi >= ABI_SCOPES)
        ruleset.scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    if (abi >= ABI_SOCKETS)
        ruleset.files |= ACCESS_SOCKET;
    return ruleset;
}

static bool restrict_files(const Confinement *confinement, Error *error) {
    int abi = landlock_abi();
    if (!check_abi(abi, error))
        return false;
    Ruleset denied = strictest_ruleset(abi);
    AUTO_CLOSE int ruleset = (int)syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    if (ruleset < 0)
        return error_errno(error, "cannot start Landlock");
    if (!allow_paths(ruleset, &confinement->read, ACCESS_OF_READERS, error))
        return false;
    if (!allow_paths(ruleset, &confinement->write, denied.files & ~ACCESS_NOT_OF_WRITERS, error))
        return false;
    if (!allow_paths(ruleset, &confinement->sockets, denied.files & ACCESS_SOCKET, error))
        return false;
    if (syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
        return error_errno(error, "cannot apply Landlock");
    return true;
}

bool confine_self(const Confinement *confinement, Error *error) {
    if (prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        return error_errno(error, "cannot turn off dumps");
    // Landlock and seccomp both require this first.
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return error_errno(error, "cannot give up new privileges");
    if (!restrict_files(confinement, error))
        return false;
    if (confinement->defers_filter)
        return true;
    return seccomp_apply(confinement, error);
}

bool confine_restricts_sockets(void) {
    return landlock_abi() >= ABI_SOCKETS;
}

bool confine_find_user_folder(char folder[PATH_MAX]) {
    return false;
}

char *confine_describe(Error *error) {
    int abi = landlock_abi();
    if (!check_abi(abi, error))
        return NULL;
    if (!seccomp_check(error))
        return NULL;
    return string_format("Landlock ABI %d and seccomp", abi);
}
