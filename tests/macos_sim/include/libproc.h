#pragma once

#include <stdint.h>

enum { PROC_RUID_ONLY = 5, PROC_PIDLISTFDS = 1, PROC_PIDT_SHORTBSDINFO = 13, RUSAGE_INFO_V1 = 1 };

struct proc_fdinfo {
    int32_t proc_fd;
};

struct proc_bsdshortinfo {
    uint32_t pbsi_ppid;
};

// Times are in the ticks of mach_timebase_info.
struct rusage_info_v1 {
    uint64_t ri_user_time, ri_system_time, ri_child_user_time, ri_child_system_time, ri_phys_footprint;
};

typedef void *rusage_info_t;

// These two return bytes, and 0 with errno for a failure.
int proc_listpids(uint32_t type, uint32_t uid, void *buffer, int size);
int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size);
int proc_pid_rusage(int pid, int flavor, rusage_info_t *buffer);
