// The session's processes are those of its pid namespace, in which the guest is the first.
#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"

// kill(-1) means this session and no more only for the first process of a pid namespace, and only if that is not root.
static bool owns_namespace(void) {
    return getpid() == 1 && getuid() != 0;
}

bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error) {
    if (!owns_namespace())
        return error_set(error, "the guest is not the first process of its namespace");
    return true;
}

// Packages make these when the machine starts. A server that needs another can make it.
void processes_make_run_folders(void) {
    static const char *const folders[] = {"/run/lock", "/run/postgresql", "/run/mysqld", "/run/redis", "/run/php"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        mkdir(folders[i], 0755);
}

void processes_follow(pid_t command) {
}

// The gateway never asks, since only the session can reach it.
bool processes_have_connection(uint16_t from, uint16_t to) {
    return false;
}

void processes_signal_all(int signal) {
    if (owns_namespace())
        kill(-1, signal);
}

void processes_end_all(void) {
    // Every other process here descends from the guest, so with no children there is nothing to kill. It is worth
    // asking, since for kill(-1) the kernel goes through every process on the machine.
    pid_t reaped = waitpid(-1, NULL, WNOHANG | __WALL);
    if (reaped < 0 && errno == ECHILD)
        return;
    processes_signal_all(SIGKILL);
    do {
        reaped = waitpid(-1, NULL, __WALL);
    } while (reaped > 0 || errno == EINTR);
}
