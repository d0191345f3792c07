#include "helper/root/darwin/kill_uid.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"
#include "lib/base/memory.h"
#include "lib/base/process.h"
#include "lib/confine/darwin/uid_processes.h"

#define LEASES LAYOUT_RUN "/leases"

enum { CLEARING_TIMEOUT_MS = 5000, KILLER_TIMEOUT_MS = 1000 };

static int lock_leases(uid_t account, int operation, Error *error) {
    mkdir(LEASES, 0700);
    AUTO_FREE char *path = string_format("%s/%u", LEASES, account);
    return lock_open(AT_FDCWD, path, O_RDONLY | O_CREAT, operation, error);
}

int kill_uid_lease(uid_t account, Error *error) {
    // No session may run as an account that kill_uid would then refuse to clear.
    if (!uid_is_project_account(account)) {
        error_set(error, "uid %u is not an account that sandvault made; see: sandvault project remove", account);
        return -1;
    }
    return lock_leases(account, LOCK_SH, error);
}

int kill_uid_exclude_sessions(uid_t account) {
    return lock_leases(account, LOCK_EX | LOCK_NB, &(Error){0});
}

bool kill_child_after(pid_t child, int timeout_ms) {
    // To kill and waitpid, a number below 1 would mean a whole group of processes.
    if (child <= 0)
        return false;
    int64_t deadline = clock_now_ms() + timeout_ms;
    int status = -1;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (clock_now_ms() > deadline)
            kill(child, SIGKILL);
        clock_sleep_ms(1);
    }
    return status == 0;
}

static bool has_processes(uid_t account) {
    AUTO_UID_PROCESSES UidProcesses processes = {0};
    // With no list there may be some.
    if (!uid_processes_list(account, &processes))
        return true;
    return processes.count > 0;
}

// kill(-1) signals every process that its caller may, in one call that no fork can outrun. As root that would be the
// whole machine, so it is made by a child that has become the account, and has checked that it is root no more.
static void kill_all_as(uid_t account) {
    pid_t child = fork();
    if (child == 0) {
        if (!process_become(account, account, &(Error){0}))
            _exit(0);
        if (getuid() != 0 && geteuid() != 0)
            kill(-1, SIGKILL);
        _exit(0);
    }
    kill_child_after(child, KILLER_TIMEOUT_MS);
}

bool kill_uid(uid_t account) {
    if (!uid_is_project_account(account))
        return true;
    // launchd starts agents for any user who asks for a service, and would start them again once they were killed.
    if (has_processes(account)) {
        AUTO_FREE char *domain = string_format("user/%u", account);
        // process_run looks only in the system's own folders, and passes on no environment of ours.
        process_run((const char *[]){"launchctl", "bootout", domain, NULL}, &(Error){0});
    }
    int64_t deadline = clock_now_ms() + CLEARING_TIMEOUT_MS;
    // At least once, since a process that forks and exits fast enough is on no list.
    kill_all_as(account);
    while (has_processes(account)) {
        if (clock_now_ms() > deadline)
            return false;
        kill_all_as(account);
    }
    return true;
}
