// What macOS tells of a process, from what Linux does.
#include <errno.h>
#include <fcntl.h>
#include <libproc.h>
#include <mach/mach_time.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/proc.h>
#include <sys/stat.h>
#include <sys/sysctl.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/file.h"
#include "tests/macos_sim/machine.h"

enum { MAX_ARGUMENT_BYTES = 1 << 20 };
// The fields of /proc/PID/stat, counted from the state.
enum { PARENT = 1, GROUP, SESSION, TERMINAL, FOREGROUND, USER_TIME = 11, SYSTEM_TIME, PRIORITY = 15, NICE };
enum { START = 19, VIRTUAL_BYTES, RESIDENT_PAGES, FIELDS };

static bool read_entry(int pid, const char *name, Buffer *contents) {
    AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);
    return file_read(AT_FDCWD, path, MAX_ARGUMENT_BYTES, contents, &(Error){0});
}

static bool examine(int pid, struct stat *status) {
    AUTO_FREE char *path = string_format("/proc/%d", pid);
    return stat(path, status) == 0;
}

static uint64_t boot_time(void) {
    AUTO_BUFFER Buffer text = {0};
    file_read(AT_FDCWD, "/proc/stat", MAX_ARGUMENT_BYTES, &text, &(Error){0});
    const char *field = strstr(buffer_text(&text), "btime ");
    return field ? strtoull(field + strlen("btime "), NULL, 10) : 0;
}

int processes_describe(int pid, struct proc_taskallinfo *info) {
    AUTO_BUFFER Buffer text = {0};
    struct stat status;
    char *at = examine(pid, &status) && read_entry(pid, "stat", &text) ? strrchr(text.data, ')') : NULL;
    errno = ESRCH;
    if (!at || at[2] == 'Z')
        return 0;
    char state = at[2];
    *at = '\0';
    at += strlen(") S");
    uint64_t fields[FIELDS], hertz = (uint64_t)sysconf(_SC_CLK_TCK);
    for (int i = 1; i < FIELDS; i++)
        fields[i] = strtoull(at, &at, 10);
    mach_timebase_info_data_t tick;
    mach_timebase_info(&tick);
    uint64_t scale = 1000000000 / hertz * tick.denom / tick.numer;
    *info = (struct proc_taskallinfo){
        .pbsd = {.pbi_flags = (fields[SESSION] == (uint64_t)pid ? PROC_FLAG_SLEADER : 0) |
                              (fields[TERMINAL] ? PROC_FLAG_CONTROLT : 0),
                 .pbi_status = state == 'T' ? SSTOP : SRUN,
                 .pbi_ppid = (uint32_t)fields[PARENT],
                 .pbi_pgid = (uint32_t)fields[GROUP],
                 .pbi_uid = status.st_uid,
                 .pbi_gid = status.st_gid,
                 .e_tdev = fields[TERMINAL] ? 16 << 24 | minor(fields[TERMINAL]) : UINT32_MAX,
                 .e_tpgid = (uint32_t)fields[FOREGROUND],
                 .pbi_nice = (int32_t)fields[NICE],
                 .pbi_start_tvsec = boot_time() + fields[START] / hertz,
                 .pbi_start_tvusec = fields[START] % hertz * 1000000 / hertz},
        .ptinfo = {.pti_virtual_size = fields[VIRTUAL_BYTES],
                   .pti_resident_size = fields[RESIDENT_PAGES] * (uint64_t)sysconf(_SC_PAGESIZE),
                   .pti_total_user = fields[USER_TIME] * scale,
                   .pti_total_system = fields[SYSTEM_TIME] * scale,
                   .pti_numrunning = state == 'R',
                   .pti_priority = (int32_t)fields[PRIORITY]},
    };
    snprintf(info->pbsd.pbi_comm, sizeof info->pbsd.pbi_comm, "%s", strchr(text.data, '(') + 1);
    return sizeof *info;
}

int proc_pidpath(int pid, void *buffer, uint32_t size) {
    AUTO_FREE char *link = string_format("/proc/%d/exe", pid);
    ssize_t length = readlink(link, memset(buffer, 0, size), size - 1);
    return length < 0 ? 0 : (int)length;
}

// KERN_PROCARGS2, which the kernel gives to the process's own user. SHAPE_NO_PROCARGS plays a Seatbelt that refuses it.
int sysctl(const int *name, unsigned length, void *value, size_t *size, const void *new_value, size_t new_size) {
    struct stat status;
    bool is_ours = examine(name[2], &status) && (status.st_uid == getuid() || getuid() == 0);
    AUTO_BUFFER Buffer arguments = {0};
    AUTO_BUFFER Buffer all = {0};
    if (!is_ours || (value && *size > MAX_ARGUMENT_BYTES) || getenv("SHAPE_NO_PROCARGS")) {
        errno = getenv("SHAPE_NO_PROCARGS") ? EPERM : EINVAL;
        return -1;
    }
    read_entry(name[2], "cmdline", &arguments);
    int count = 0;
    for (size_t i = 0; i < arguments.length; i++)
        count += !arguments.data[i];
    static const char padded_path[] = "/the/file\0\0\0";
    buffer_append(&all, &count, sizeof count);
    buffer_append(&all, padded_path, sizeof padded_path);
    buffer_append(&all, buffer_text(&arguments), arguments.length);
    read_entry(name[2], "environ", &all);
    if (!value || all.length < *size)
        *size = all.length;
    if (value)
        memcpy(value, all.data, *size);
    return 0;
}
