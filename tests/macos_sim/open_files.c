// What libproc tells of a process's descriptors and mappings, from /proc.
#include <fcntl.h>
#include <libproc.h>
#include <mach/vm_inherit.h>
#include <mach/vm_prot.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/list.h"
#include "tests/macos_sim/machine.h"

static uint32_t descriptor_type(int folder, const char *name) {
    struct stat status;
    bool is_socket = fstatat(folder, name, &status, 0) == 0 && S_ISSOCK(status.st_mode);
    return is_socket ? PROX_FDTYPE_SOCKET : PROX_FDTYPE_VNODE;
}

static int list_descriptors(int pid, struct proc_fdinfo *list, int size) {
    AUTO_FREE char *path = string_format("/proc/%d/fd", pid);
    AUTO_FOLDER DIR *folder = opendir(path);
    int used = 0;
    for (const char *name = NULL; (name = folder_next(folder)) && (!list || used < size); used += sizeof *list)
        if (list)
            list[used / sizeof *list] =
                (struct proc_fdinfo){(int)strtol(name, NULL, 10), descriptor_type(dirfd(folder), name)};
    return used;
}

// A line is "START-END RIGHTS OFFSET MAJOR:MINOR INODE PATH".
static struct proc_regionwithpathinfo parse_region(char *at) {
    struct proc_regionwithpathinfo info = {0};
    struct proc_regioninfo *region = &info.prp_prinfo;
    region->pri_address = strtoull(at, &at, 16);
    region->pri_size = strtoull(at + 1, &at, 16) - region->pri_address;
    region->pri_protection = at[2] == 'w' ? VM_PROT_WRITE : 0;
    region->pri_inheritance = at[4] == 's' ? VM_INHERIT_SHARE : VM_INHERIT_COPY;
    unsigned long major = strtoul(strchr(at + strlen(" rw-s "), ' '), &at, 16);
    unsigned long minor = strtoul(at + 1, &at, 16);
    info.prp_vip.vip_vi.vi_stat.vst_dev = (uint32_t)makedev(major, minor);
    info.prp_vip.vip_vi.vi_stat.vst_ino = strtoull(at, NULL, 10);
    return info;
}

static int find_mapped_file(int pid, uint64_t address, struct proc_regionwithpathinfo *info) {
    AUTO_FREE char *path = string_format("/proc/%d/maps", pid);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, 1 << 24, &text, &(Error){0}))
        return 0;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&text), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        *info = parse_region(lines.items[i]);
        if (info->prp_prinfo.pri_address >= address && info->prp_vip.vip_vi.vi_stat.vst_ino)
            return sizeof *info;
    }
    return 0;
}

int open_files_describe(int pid, int flavor, uint64_t address, void *buffer, int size) {
    return flavor == PROC_PIDLISTFDS ? list_descriptors(pid, buffer, size) : find_mapped_file(pid, address, buffer);
}

static int socket_option(int fd, int name) {
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

// A test makes this file to play a macOS that keeps sockets to itself.
static int describe_socket(int pid, int fd, struct socket_info *info) {
    if (access("/run/shape/sockets-are-secret", F_OK) == 0)
        return 0;
    AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);
    AUTO_CLOSE int copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);
    if (copy < 0)
        return 0;
    *info = (struct socket_info){.soi_kind = SOCKINFO_GENERIC};
    int family = socket_option(copy, SO_DOMAIN);
    if (family != AF_INET && family != AF_INET6)
        return sizeof *info;
    // Both families keep the port in the same place. An IPv6 address is cut short, and is not used.
    struct sockaddr_in local = {0}, foreign = {0};
    getsockname(copy, (struct sockaddr *)&local, &(socklen_t){sizeof local});
    bool is_connected = getpeername(copy, (struct sockaddr *)&foreign, &(socklen_t){sizeof foreign}) == 0;
    info->soi_kind = socket_option(copy, SO_TYPE) == SOCK_STREAM ? SOCKINFO_TCP : SOCKINFO_IN;
    struct in_sockinfo ends = {
        foreign.sin_port, local.sin_port, family == AF_INET ? INI_IPV4 : 0, {{foreign.sin_addr}}, {{local.sin_addr}}};
    int state = socket_option(copy, SO_ACCEPTCONN) ? TSI_S_LISTEN : TSI_S_CLOSED;
    info->soi_proto.pri_tcp = (struct tcp_sockinfo){ends, is_connected ? TSI_S_ESTABLISHED : state};
    return sizeof *info;
}

int proc_pidfdinfo(int pid, int fd, int flavor, void *buffer, int size) {
    if (flavor == PROC_PIDFDSOCKETINFO)
        return describe_socket(pid, fd, buffer);
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", pid, fd);
    struct stat link, file;
    if (lstat(path, &link) != 0 || stat(path, &file) != 0)
        return 0;
    *(struct vnode_fdinfo *)buffer =
        (struct vnode_fdinfo){{link.st_mode & S_IWUSR ? FWRITE : 0}, {{(uint32_t)file.st_dev, file.st_ino}}};
    return size;
}

int proc_name(int pid, void *buffer, uint32_t size) {
    AUTO_FREE char *path = string_format("/proc/%d/comm", pid);
    AUTO_BUFFER Buffer name = {0};
    if (!file_read(AT_FDCWD, path, size, &name, &(Error){0}) || name.length == 0)
        return 0;
    return snprintf(buffer, size, "%.*s", (int)name.length - 1, name.data);
}
