#include "helper/root/linux/idmap.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/process.h"

static int open_of_process(pid_t pid, const char *name, int flags) {
    AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

void idmap_prepare(Idmap *idmap) {
    // The child's files can be opened until it is reaped, and stay usable after that.
    pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0)
        syscall(SYS_exit, 0);
    *idmap = (Idmap){open_of_process(child, "ns/user", O_RDONLY), open_of_process(child, "uid_map", O_WRONLY),
                     open_of_process(child, "gid_map", O_WRONLY)};
    if (child > 0)
        process_wait(child);
}

static void add_range(Buffer *map, uint32_t from, uint32_t to, uint32_t count) {
    AUTO_FREE char *line = string_format("%u %u %u\n", from, to, count);
    buffer_append_text(map, count ? line : "");
}

// One way, nothing that the agent does is stored under `other`: not even an ACL entry that it writes for the caller.
static bool write_swap(int file, uint32_t one, uint32_t other, bool one_way) {
    uint32_t low = one < other ? one : other, high = one < other ? other : one;
    AUTO_BUFFER Buffer map = {0};
    add_range(&map, 0, 0, low);
    add_range(&map, low, high, !one_way || low == one);
    add_range(&map, low + 1, low + 1, high - low - 1);
    add_range(&map, high, low, !one_way || high == one);
    add_range(&map, high + 1, high + 1, UINT32_MAX - high - 1);
    return descriptor_write_all(file, map.data, map.length);
}

bool idmap_write(Idmap *idmap, const SandboxSpec *spec) {
    uid_t account = spec->project->uid;
    if (idmap->account == 0 && write_swap(idmap->users, spec->caller, account, spec->plan->ephemeral) &&
        write_swap(idmap->groups, spec->caller_group, account, spec->plan->ephemeral))
        idmap->account = account;
    return idmap->account == account;
}
