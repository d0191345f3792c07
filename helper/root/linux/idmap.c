#include "helper/root/linux/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/process.h"

static int open_proc_file(pid_t pid, const char *name, int flags) {
    AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

Idmap idmap_create(void) {
    Idmap idmap = {.namespace = -1, .uid_map = -1, .gid_map = -1};
    // Only a process can make a user namespace, so a child is born in one and exits at once. Its files in /proc can be
    // opened until it is reaped, and stay usable after that.
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child < 0)
        return idmap;
    if (child == 0)
        syscall(SYS_exit, 0);
    idmap.namespace = open_proc_file(child, "ns/user", O_RDONLY);
    idmap.uid_map = open_proc_file(child, "uid_map", O_WRONLY);
    idmap.gid_map = open_proc_file(child, "gid_map", O_WRONLY);
    process_wait(child);
    return idmap;
}

// `count` IDs from `on_disk` up are shown as those from `shown` up.
static void add_range(Buffer *map, uint32_t on_disk, uint32_t shown, uint32_t count) {
    AUTO_FREE char *line = string_format("%u %u %u\n", on_disk, shown, count);
    if (count > 0)
        buffer_append_text(map, line);
}

static bool write_map(int file, const Buffer *map, Error *error) {
    if (file < 0)
        return error_set(error, "the helper cannot make a user namespace");
    if (!descriptor_write_all(file, map->data, map->length))
        return error_errno(error, "cannot write the map of IDs");
    return true;
}

// The other IDs map to themselves because a file whose owner or group is unmapped cannot be written.
static bool write_swap(int file, uint32_t caller, uint32_t account, bool is_ephemeral, Error *error) {
    AUTO_BUFFER Buffer map = {0};
    add_range(&map, caller, account, 1);
    // An ephemeral uid goes to other callers' sessions later, so it must never be stored. With this half of the swap,
    // an agent could write an ACL entry for the caller, which would be stored as one for that uid and let them in.
    if (!is_ephemeral)
        add_range(&map, account, caller, 1);
    uint32_t low = caller < account ? caller : account;
    uint32_t high = caller < account ? account : caller;
    add_range(&map, 0, 0, low);
    add_range(&map, low + 1, low + 1, high - low - 1);
    add_range(&map, high + 1, high + 1, UINT32_MAX - high - 1);
    return write_map(file, &map, error);
}

bool idmap_write_swap(Idmap *idmap, const SandboxSpec *spec, Error *error) {
    uid_t account = spec->project->uid; // also the ID of its group
    if (idmap->account == account)
        return true;
    if (idmap->account != 0)
        return error_set(error, "this connection's idmap is for another account");
    if (!write_swap(idmap->uid_map, spec->caller, account, spec->plan->ephemeral, error))
        return false;
    if (!write_swap(idmap->gid_map, spec->caller_group, account, spec->plan->ephemeral, error))
        return false;
    idmap->account = account;
    return true;
}

bool idmap_write_caller_only(Idmap *idmap, const SandboxSpec *spec, Error *error) {
    AUTO_BUFFER Buffer users = {0};
    AUTO_BUFFER Buffer groups = {0};
    add_range(&users, spec->caller, spec->project->uid, 1);
    add_range(&groups, spec->caller_group, spec->project->uid, 1);
    if (!write_map(idmap->uid_map, &users, error))
        return false;
    return write_map(idmap->gid_map, &groups, error);
}

void idmap_close(Idmap *idmap) {
    descriptor_close(&idmap->namespace);
    descriptor_close(&idmap->uid_map);
    descriptor_close(&idmap->gid_map);
}
