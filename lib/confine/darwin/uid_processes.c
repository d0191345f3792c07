#include "lib/confine/darwin/uid_processes.h"

#include <errno.h>
#include <libproc.h>
#include <string.h>

#include "lib/base/account.h"
#include "lib/base/layout.h"

enum { LOWEST_PROJECT_UID = 500, ROOM_FOR_NEW_PROCESSES = 64 };

bool uid_is_project_account(uid_t uid) {
    if (uid < LOWEST_PROJECT_UID)
        return false;
    const struct passwd *user = getpwuid(uid);
    if (!user)
        return false;
    bool has_our_name = strncmp(user->pw_name, PROJECT_ACCOUNT_PREFIX, strlen(PROJECT_ACCOUNT_PREFIX)) == 0;
    return has_our_name && user->pw_gid == uid && account_is_ours(user);
}

// This fails for a zombie, which the kernel's list still holds.
static bool describe(pid_t pid, struct proc_bsdshortinfo *info) {
    return pid > 0 && proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, info, sizeof *info) == sizeof *info;
}

bool uid_processes_list(uid_t uid, UidProcesses *processes) {
    uid_processes_free(processes);
    // Sizes are in bytes, and a failure is 0 with errno set.
    size_t room = (size_t)proc_listpids(PROC_RUID_ONLY, uid, NULL, 0) / sizeof(pid_t) + ROOM_FOR_NEW_PROCESSES;
    processes->pids = memory_allocate(room, sizeof(pid_t));
    errno = 0;
    int size = proc_listpids(PROC_RUID_ONLY, uid, processes->pids, (int)(room * sizeof(pid_t)));
    if (size <= 0)
        return errno == 0;
    for (size_t i = 0; i < (size_t)size / sizeof(pid_t); i++)
        if (describe(processes->pids[i], &(struct proc_bsdshortinfo){0}))
            processes->pids[processes->count++] = processes->pids[i];
    return true;
}

pid_t uid_processes_parent(pid_t pid) {
    struct proc_bsdshortinfo info;
    if (!describe(pid, &info))
        return 0;
    return (pid_t)info.pbsi_ppid;
}

void uid_processes_free(UidProcesses *processes) {
    memory_release(&processes->pids);
    processes->count = 0;
}
