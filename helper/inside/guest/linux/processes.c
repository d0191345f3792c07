#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"

// Only as the first process of a pid namespace, and not as root, does -1 mean this session and no more.
static bool owns_namespace(void) {
    return getpid() == 1 && getuid() != 0;
}

bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error) {
    return owns_namespace() || error_set(error, "the guest is not the first process of its namespace");
}

void processes_follow(pid_t command) {
}

void processes_signal_all(int signal) {
    if (owns_namespace())
        kill(-1, signal);
}

void processes_end_all(void) {
    // All else here descends from us. To signal them the kernel goes through every process on the machine.
    if (waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD)
        return;
    processes_signal_all(SIGKILL);
    while (waitpid(-1, NULL, __WALL) > 0 || errno == EINTR)
        continue;
}
