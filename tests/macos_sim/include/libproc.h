#pragma once

#include <netinet/in.h>
#include <stdint.h>

enum { PROC_RUID_ONLY = 5, PROC_PIDLISTFDS = 1, PROC_PIDT_SHORTBSDINFO = 13, RUSAGE_INFO_V1 = 1 };
enum { PROX_FDTYPE_VNODE = 1, PROC_PIDFDVNODEINFO = 1, FWRITE = 2 };
enum { PROC_PIDTASKALLINFO = 2, PROC_FLAG_SLEADER = 0x20, PROC_FLAG_CONTROLT = 0x80, PROC_PIDPATHINFO_MAXSIZE = 4096 };
enum { PROC_ALL_PIDS = 1, PROX_FDTYPE_SOCKET = 2, PROC_PIDFDSOCKETINFO = 3 };
enum { SOCKINFO_GENERIC, SOCKINFO_IN, SOCKINFO_TCP };
enum { TSI_S_CLOSED, TSI_S_LISTEN, TSI_S_ESTABLISHED = 4 };
enum { INI_IPV4 = 1 };

struct proc_fdinfo {
    int32_t proc_fd;
    uint32_t proc_fdtype;
};

struct vnode_info {
    struct {
        uint32_t vst_dev;
        uint64_t vst_ino;
    } vi_stat;
};

struct vnode_fdinfo {
    struct {
        uint32_t fi_openflags;
    } pfi;
    struct vnode_info pvi;
};

struct in4in6_addr {
    struct in_addr i46a_addr4;
};

// The ports are in network byte order.
struct in_sockinfo {
    int insi_fport, insi_lport;
    uint8_t insi_vflag;
    struct {
        struct in4in6_addr ina_46;
    } insi_faddr, insi_laddr;
};

struct tcp_sockinfo {
    struct in_sockinfo tcpsi_ini;
    int tcpsi_state;
};

struct socket_info {
    int soi_kind;
    union {
        struct in_sockinfo pri_in;
        struct tcp_sockinfo pri_tcp;
    } soi_proto;
};

struct socket_fdinfo {
    struct socket_info psi;
};

struct proc_regioninfo {
    uint32_t pri_protection, pri_inheritance;
    uint64_t pri_address, pri_size;
};

struct proc_regionwithpathinfo {
    struct proc_regioninfo prp_prinfo;
    struct {
        struct vnode_info vip_vi;
    } prp_vip;
};

struct proc_bsdshortinfo {
    uint32_t pbsi_ppid;
};

struct proc_taskallinfo {
    struct {
        uint32_t pbi_flags, pbi_status, pbi_ppid, pbi_uid, pbi_gid, pbi_pgid, e_tdev, e_tpgid;
        char pbi_comm[16];
        int32_t pbi_nice;
        uint64_t pbi_start_tvsec, pbi_start_tvusec;
    } pbsd;
    struct {
        uint64_t pti_virtual_size, pti_resident_size, pti_total_user, pti_total_system; // times as below
        int32_t pti_numrunning, pti_priority;
    } ptinfo;
};

// Times are in the ticks of mach_timebase_info.
struct rusage_info_v1 {
    uint64_t ri_user_time, ri_system_time, ri_child_user_time, ri_child_system_time, ri_phys_footprint;
};

typedef void *rusage_info_t;

// All but the last return bytes, and 0 with errno for a failure.
int proc_listpids(uint32_t type, uint32_t uid, void *buffer, int size);
int proc_pidinfo(int pid, int flavor, uint64_t argument, void *buffer, int size);
int proc_pidfdinfo(int pid, int fd, int flavor, void *buffer, int size);
int proc_name(int pid, void *buffer, uint32_t size);
int proc_pidpath(int pid, void *buffer, uint32_t size);
int proc_pid_rusage(int pid, int flavor, rusage_info_t *buffer);
