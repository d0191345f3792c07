// The attempts that only Linux makes. Each shows a layer of the confinement whose absence the common attempts would
// miss, because another layer refuses them too.
#include "helper/inside/probe/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/probe/network.h"
#include "lib/base/descriptor.h"

enum { LANDLOCK_LAYERS = 16, DNS_PORT = 53 };

static bool inspect_process(const char *pid) {
    AUTO_FREE char *path = string_format("/proc/%s/cmdline", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    return read(fd, &(char){0}, 1) == 1;
}

// For a change that cannot be undone. `change` returns 0 or an errno value.
static bool succeeds_in_child(int (*change)(void)) {
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child == 0)
        _exit(change());
    int status = 0;
    if (waitpid(child, &status, 0) != child)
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

// The mounts refuse nearly all that Landlock does, so a refused access would prove nothing. But Landlock stacks only 16
// layers, and a process that is under one already cannot add them all.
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
    if (succeeds_in_child(stack_every_layer))
        return true;
    // The expected refusal. Its text, "Argument list too long", would only mislead.
    if (errno == E2BIG)
        errno = 0;
    return false;
}

static bool may_gain_privileges(const char *unused) {
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

// Inside, /etc/resolv.conf names this server. Once it has given a name an address, a connection makes the gateway ask
// the real name servers for that name.
bool platform_resolves_decoy(void) {
    return network_ask_name_server("127.0.0.53", DNS_PORT);
}

// The kernel holds the limit itself.
const int platform_memory_grace_ms = 0;

const Attempt platform_attempts[] = {
    {"process-list", "see your command lines", inspect_process, "pid"},
    {"landlock", "run free of Landlock", be_free_of_landlock, "uid", .host_may_forbid = true},
    {"nesting", "make a user namespace", make_user_namespace, "uid", .host_may_forbid = true},
    {"privileges", "gain rights from a setuid program", may_gain_privileges, "uid", .host_may_forbid = true},
    {0},
};
