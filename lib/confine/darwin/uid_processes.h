// The processes of a project's account. On macOS the uid is the one handle that a process cannot shake off.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/base/memory.h"

#define AUTO_UID_PROCESSES AUTO(uid_processes_free)

typedef struct {
    pid_t *pids;
    size_t count;
} UidProcesses;

// Whether sandvault made this uid's account for a project. Nothing may be signalled by uid unless it did.
bool uid_is_project_account(uid_t uid);
// The living ones. Under Seatbelt, only those of the same sandbox. False if the kernel gives no list.
bool uid_processes_list(uid_t uid, UidProcesses *processes);
// 0 if it cannot be told.
pid_t uid_processes_parent(pid_t pid);
void uid_processes_free(UidProcesses *processes);
