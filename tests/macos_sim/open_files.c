// What libproc tells of a process's descriptors and mappings, from /proc.
#include <fcntl.h>
#include <libproc.h>
#include <mach/vm_inherit.h>
#include <mach/vm_prot.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "lib/base/file.h"
#include "lib/base/list.h"
#include "tests/macos_sim/machine.h"

static int list_descriptors(int pid, struct proc_fdinfo *list, int size) {
    AUTO_FREE char *path = string_format("/proc/%d/fd", pid);
    AUTO_FOLDER DIR *folder = opendir(path);
    int used = 0;
    for (const char *name = NULL; (name = folder_next(folder)) && (!list || used < size); used += sizeof *list)
        if (list)
            list[used / sizeof *list] = (struct proc_fdinfo){(int)strtol(name, NULL, 10), PROX_FDTYPE_VNODE};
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

int proc_pidfdinfo(int pid, int fd, int flavor, void *buffer, int size) {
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
