#include "helper/inside/ps/table.h"

#include <errno.h>
#include <libproc.h>
#include <mach/mach_time.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/proc.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include "lib/confine/darwin/uid_processes.h"

#define GUEST_NAME "sandvault-guest"

enum {
    MAX_ARGUMENT_BYTES = 1 << 20, // the kernel's ARG_MAX; it refuses a larger buffer
    DEVICE_MINOR_MASK = 0xffffff,
};

// The kernel gives the number of arguments, the path of the file, some padding, the arguments, and the environment.
// The profile denies this sysctl by name, but Seatbelt lets it through for a process that may be inspected, which is
// one of the same sandbox.
static bool read_arguments(Process *process) {
    static char bytes[MAX_ARGUMENT_BYTES + 1];
    int name[] = {CTL_KERN, KERN_PROCARGS2, process->pid};
    size_t size = MAX_ARGUMENT_BYTES;
    int count = 0;
    if (sysctl(name, COUNT_OF(name), bytes, &size, NULL, 0) != 0) {
        process->lacks_arguments = errno == EPERM; // any other error means that it is starting or ending
        return false;
    }
    if (size <= sizeof count)
        return false;
    memcpy(&count, bytes, sizeof count);
    bytes[size] = '\0';
    const char *end = bytes + size;
    const char *at = bytes + sizeof count;
    at += strlen(at);
    while (at < end && !*at)
        at++;
    AUTO_LIST StringList words = {0};
    // A program that sets its title, as Node does, leaves empty words behind it.
    for (; count > 0 && at < end; count--, at += strlen(at) + 1)
        if (*at)
            list_add(&words, at);
    if (words.count == 0)
        return false;
    process->program = string_copy(words.items[0]);
    process->command_line = list_join(&words, " ");
    return true;
}

static void use_path_for_arguments(Process *process) {
    char path[PROC_PIDPATHINFO_MAXSIZE] = "";
    bool has_path = proc_pidpath(process->pid, path, sizeof path) > 0;
    process->program = string_copy(has_path ? path : process->name);
    process->command_line = string_copy(process->program);
}

// To the kernel every live process that is not stopped is runnable. Only its threads tell whether it sleeps.
static void spell_state(const struct proc_taskallinfo *info, char *state) {
    if (info->pbsd.pbi_status == SSTOP)
        *state++ = 'T';
    else
        *state++ = info->ptinfo.pti_numrunning > 0 ? 'R' : 'S';
    if (info->pbsd.pbi_flags & PROC_FLAG_SLEADER)
        *state++ = 's';
    if (info->pbsd.pbi_flags & PROC_FLAG_CONTROLT && info->pbsd.pbi_pgid == info->pbsd.e_tpgid)
        *state = '+';
}

static bool read_process(pid_t pid, Process *process) {
    struct proc_taskallinfo info;
    if (proc_pidinfo(pid, PROC_PIDTASKALLINFO, 0, &info, sizeof info) != sizeof info)
        return false;
    mach_timebase_info_data_t tick = {1, 1};
    mach_timebase_info(&tick);
    bool has_terminal = info.pbsd.pbi_flags & PROC_FLAG_CONTROLT;
    *process = (Process){
        .pid = pid,
        .parent = (pid_t)info.pbsd.pbi_ppid,
        .group = (pid_t)info.pbsd.pbi_pgid,
        .foreground_group = has_terminal ? (pid_t)info.pbsd.e_tpgid : 0,
        .uid = info.pbsd.pbi_uid,
        .gid = info.pbsd.pbi_gid,
        .terminal = has_terminal ? (int)(info.pbsd.e_tdev & DEVICE_MINOR_MASK) : -1,
        .nice = info.pbsd.pbi_nice,
        .priority = info.ptinfo.pti_priority,
        .started_us = info.pbsd.pbi_start_tvsec * 1000000 + info.pbsd.pbi_start_tvusec,
        .cpu_ms = (info.ptinfo.pti_total_user + info.ptinfo.pti_total_system) * tick.numer / tick.denom / 1000000,
        .virtual_bytes = info.ptinfo.pti_virtual_size,
        .resident_bytes = info.ptinfo.pti_resident_size,
        .name = string_format("%.*s", (int)sizeof info.pbsd.pbi_comm, info.pbsd.pbi_comm),
    };
    process->is_guest = strcmp(process->name, GUEST_NAME) == 0;
    spell_state(&info, process->state);
    if (!read_arguments(process))
        use_path_for_arguments(process);
    return true;
}

static int compare_pids(const void *first, const void *second) {
    return *(const pid_t *)first - *(const pid_t *)second;
}

bool process_table_read(ProcessTable *table, Error *error) {
    // pkill signals what it finds here by uid, so the uid must be a project's.
    if (!uid_is_project_account(getuid()))
        return error_set(error, "this works only inside a sandbox");
    AUTO_UID_PROCESSES UidProcesses account = {0};
    if (!uid_processes_list(getuid(), &account))
        return error_errno(error, "cannot list the processes");
    qsort(account.pids, account.count, sizeof *account.pids, compare_pids);
    table->items = memory_allocate(account.count + 1, sizeof *table->items);
    for (size_t i = 0; i < account.count; i++) {
        // The project's other sessions have the same account. Seatbelt lets no signal reach them, not even 0.
        if (kill(account.pids[i], 0) != 0)
            continue;
        if (read_process(account.pids[i], &table->items[table->count]))
            table->count++;
    }
    return true;
}

void process_table_free(ProcessTable *table) {
    for (size_t i = 0; i < table->count; i++) {
        free(table->items[i].name);
        free(table->items[i].program);
        free(table->items[i].command_line);
    }
    memory_release(&table->items);
    table->count = 0;
}
