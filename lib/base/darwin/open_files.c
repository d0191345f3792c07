#include "lib/base/open_files.h"

#include <fcntl.h>
#include <libproc.h>
#include <mach/vm_inherit.h>
#include <mach/vm_prot.h>
#include <unistd.h>

#include "lib/base/darwin/descriptors.h"
#include "lib/base/memory.h"

enum {
    ROOM_FOR_MORE = 64,
    MAX_NAME_BYTES = 64,
    // XNU's PROC_PIDREGIONPATHINFO2, which the SDK does not name. It passes over the many regions that map no file.
    NEXT_MAPPED_FILE = 22,
};

static void add_file(OpenFileVisitor *visit, void *context, const struct vnode_info *file, pid_t process) {
    // As in struct stat, whose device is signed.
    visit(context, (uint64_t)(dev_t)file->vi_stat.vst_dev, file->vi_stat.vst_ino, process);
}

static void list_descriptors(OpenFileVisitor *visit, void *context, pid_t process) {
    size_t count = 0;
    AUTO_FREE struct proc_fdinfo *descriptors = descriptors_list(process, &count);
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i].proc_fdtype != PROX_FDTYPE_VNODE)
            continue;
        struct vnode_fdinfo info;
        if (proc_pidfdinfo(process, descriptors[i].proc_fd, PROC_PIDFDVNODEINFO, &info, sizeof info) != sizeof info)
            continue;
        if (info.pfi.fi_openflags & FWRITE)
            add_file(visit, context, &info.pvi, process);
    }
}

static void list_mappings(OpenFileVisitor *visit, void *context, pid_t process) {
    struct proc_regionwithpathinfo info;
    const struct proc_regioninfo *region = &info.prp_prinfo;
    uint64_t address = 0;
    while (proc_pidinfo(process, NEXT_MAPPED_FILE, address, &info, sizeof info) == sizeof info) {
        // Only MAP_SHARED gives a region this inheritance, and only its writes reach the file.
        if (region->pri_protection & VM_PROT_WRITE && region->pri_inheritance == VM_INHERIT_SHARE)
            add_file(visit, context, &info.prp_vip.vip_vi, process);
        if (region->pri_address + region->pri_size <= address)
            return;
        address = region->pri_address + region->pri_size;
    }
}

// libproc's sizes are in bytes, and its failure is 0.
void open_files_list(OpenFileVisitor *visit, void *context) {
    size_t room = (size_t)proc_listpids(PROC_RUID_ONLY, getuid(), NULL, 0) / sizeof(pid_t) + ROOM_FOR_MORE;
    AUTO_FREE pid_t *processes = memory_allocate(room, sizeof *processes);
    int size = proc_listpids(PROC_RUID_ONLY, getuid(), processes, (int)(room * sizeof *processes));
    for (int i = 0; i < size / (int)sizeof *processes; i++) {
        list_descriptors(visit, context, processes[i]);
        list_mappings(visit, context, processes[i]);
    }
}

char *open_files_process_name(pid_t process) {
    char name[MAX_NAME_BYTES + 1] = "";
    if (proc_name(process, name, MAX_NAME_BYTES) <= 0)
        return NULL;
    return string_copy(name);
}
