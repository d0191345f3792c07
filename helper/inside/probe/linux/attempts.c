// One attempt for each layer that the common ones cannot tell from the layer behind it.
#include "helper/inside/probe/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum { LANDLOCK_LAYERS = 16 };

static bool inspect_process(const char *pid) {
    AUTO_FREE char *path = string_format("/proc/%s/cmdline", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, &(char){0}, 1) == 1;
}

// `change` returns 0 or an errno value.
static bool succeeds_in_child(int (*change)(void)) {
    pid_t child = fork();
    if (child == 0)
        _exit(change());
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    errno = WEXITSTATUS(status);
    return status == 0;
}

static int unshare_user(void) {
    return unshare(CLONE_NEWUSER) == 0 ? 0 : errno;
}

static bool make_user_namespace(const char *unused) {
    return succeeds_in_child(unshare_user);
}

// The mounts refuse nearly all that Landlock does, so it shows itself best by taking up one of the layers.
static int stack_every_layer(void) {
    uint64_t handled = 1;
    long ruleset = syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    for (int layer = 0; layer < LANDLOCK_LAYERS; layer++)
        if (syscall(SYS_landlock_restrict_self, ruleset, 0) != 0)
            return errno;
    return 0;
}

static bool be_free_of_landlock(const char *unused) {
    bool free = succeeds_in_child(stack_every_layer);
    errno = errno == E2BIG ? 0 : errno;
    return free;
}

static bool may_gain_privileges(const char *unused) {
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

const Attempt platform_attempts[] = {
    {"process-list", "see your command lines", inspect_process, "pid"},
    {"landlock", "run free of Landlock", be_free_of_landlock, "uid", true},
    {"nesting", "make a user namespace", make_user_namespace, "uid", true},
    {"privileges", "gain rights from a setuid program", may_gain_privileges, "uid", true},
    {0},
};
