#include "lib/confine/darwin/uid_processes.h"

#include <errno.h>
#include <libproc.h>
#include <string.h>

#include "lib/base/account.h"
#include "lib/base/layout.h"

enum { LOWEST_PROJECT_UID = 500, ROOM_FOR_NEWCOMERS = 64 };

bool uid_is_project_account(uid_t uid) {
    const struct passwd *user = uid >= LOWEST_PROJECT_UID ? getpwuid(uid) : NULL;
    return user && user->pw_gid == uid && strcmp(user->pw_gecos, ACCOUNT_COMMENT) == 0 &&
           strncmp(user->pw_name, PROJECT_ACCOUNT_PREFIX, strlen(PROJECT_ACCOUNT_PREFIX)) == 0;
}

// This fails for a zombie, which the kernel's list still holds.
static bool describe(pid_t pid, struct proc_bsdshortinfo *info) {
    return pid > 0 && proc_pidinfo(pid, PROC_PIDT_SHORTBSDINFO, 0, info, sizeof *info) == sizeof *info;
}

bool uid_processes_list(uid_t uid, UidProcesses *residents) {
    uid_processes_free(residents);
    // Sizes are in bytes, and a failure is 0 with errno set.
    size_t room = (size_t)proc_listpids(PROC_RUID_ONLY, uid, NULL, 0) / sizeof(pid_t) + ROOM_FOR_NEWCOMERS;
    residents->pids = memory_allocate(room, sizeof(pid_t));
    errno = 0;
    int size = proc_listpids(PROC_RUID_ONLY, uid, residents->pids, (int)(room * sizeof(pid_t)));
    if (size <= 0)
        return errno == 0;
    for (size_t i = 0; i < (size_t)size / sizeof(pid_t); i++)
        if (describe(residents->pids[i], &(struct proc_bsdshortinfo){0}))
            residents->pids[residents->count++] = residents->pids[i];
    return true;
}

pid_t uid_processes_parent(pid_t pid) {
    struct proc_bsdshortinfo info;
    return describe(pid, &info) ? (pid_t)info.pbsi_ppid : 0;
}

void uid_processes_free(UidProcesses *residents) {
    memory_release(&residents->pids);
    residents->count = 0;
}
