#include "helper/root/darwin/kill_uid.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/confine/darwin/uid_processes.h"

#define LEASES LAYOUT_RUN "/leases"

enum { EVICTION_PATIENCE_MS = 5000, KILLER_PATIENCE_MS = 1000 };

static int open_lease(uid_t account) {
    AUTO_FREE char *path = string_format("%s/%u", LEASES, account);
    mkdir(LEASES, 0700);
    return open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
}

int eviction_lease(uid_t account, Error *error) {
    AUTO_CLOSE int lease = open_lease(account);
    if (!uid_is_project_account(account))
        error_set(error, "uid %u is not an account that sandvault made; see: sandvault project remove", account);
    else if (lease < 0 || flock(lease, LOCK_SH) != 0)
        error_errno(error, "cannot lock a file in %s", LEASES);
    else
        return descriptor_take(&lease);
    return -1;
}

bool eviction_await(pid_t child, int patience_ms) {
    int status = -1;
    for (int64_t deadline = clock_now_ms() + patience_ms; child > 0 && waitpid(child, &status, WNOHANG) == 0;) {
        if (clock_now_ms() > deadline)
            kill(child, SIGKILL);
        clock_sleep_ms(1);
    }
    return status == 0;
}

static bool is_vacant(uid_t account) {
    AUTO_UID_PROCESSES UidProcesses residents = {0};
    return uid_processes_list(account, &residents) && residents.count == 0;
}

// One call, which no fork can outrun. The kernel limits it to the caller's uid, and it kills the caller too.
static void kill_as(uid_t account) {
    pid_t child = fork();
    if (child == 0) {
        if (process_become(account, account, &(Error){0}) && getuid() != 0 && geteuid() != 0)
            kill(-1, SIGKILL);
        _exit(0);
    }
    eviction_await(child, KILLER_PATIENCE_MS);
}

bool eviction_run(uid_t account, bool regardless) {
    AUTO_CLOSE int lease = open_lease(account);
    if (!uid_is_project_account(account) || (flock(lease, LOCK_EX | LOCK_NB) != 0 && !regardless))
        return true;
    // launchd starts agents for a user who asks for a service, and would start them again.
    if (!is_vacant(account)) {
        AUTO_FREE char *domain = string_format("user/%u", account);
        process_run((const char *[]){"launchctl", "bootout", domain, NULL}, &(Error){0});
    }
    // At least once: a process that forks and exits fast enough is on no list.
    int64_t deadline = clock_now_ms() + EVICTION_PATIENCE_MS;
    for (kill_as(account); !is_vacant(account); kill_as(account))
        if (clock_now_ms() > deadline)
            return false;
    return true;
}
