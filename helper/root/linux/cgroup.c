#include "helper/root/linux/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/confine/linux/cgroup_paths.h"

enum { REMOVAL_PATIENCE_MS = 2000, CPU_PERIOD_US = 100000 };

// In the order of writing. What is written is the limit times `scale`.
static const struct {
    LimitKind kind;
    const char *files[2]; // on v1, and on v2
    uint64_t scale[2];
    bool optional; // a host with no swap accounting lacks it
} controls[] = {
    {LIMIT_MEMORY, {"memory.limit_in_bytes", "memory.max"}, {1, 1}},
    {LIMIT_MEMORY, {"memory.memsw.limit_in_bytes", "memory.swap.max"}, {1, 0}, true},
    {LIMIT_PROCESSES, {"pids.max", "pids.max"}, {1, 1}},
    {LIMIT_CPUS, {"cpu.cfs_quota_us", "cpu.max"}, {CPU_PERIOD_US / 1000, CPU_PERIOD_US / 1000}},
};

// A controller that the host withholds matters only when a limit needs it.
static void make_unified_parent(void) {
    mkdir(CGROUP_UNIFIED_PARENT, 0755);
    for (size_t i = 0; i < CGROUP_CONTROLLERS; i++) {
        AUTO_FREE char *enable = string_format("+%s", cgroup_controllers[i]);
        file_write_text(AT_FDCWD, CGROUPS "/cgroup.subtree_control", enable, 0, &(Error){0});
        file_write_text(AT_FDCWD, CGROUP_UNIFIED_PARENT "/cgroup.subtree_control", enable, 0, &(Error){0});
    }
}

bool cgroup_join(const char *id, Error *error) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(id, &groups);
    bool unified = cgroup_is_unified();
    if (unified)
        make_unified_parent();
    for (size_t i = 0; i < groups.count; i++) {
        // A thread that moves itself through `tasks` is spared a wait of several milliseconds.
        AUTO_FREE char *members = string_format("%s/%s", groups.items[i], unified ? "cgroup.procs" : "tasks");
        if (mkdir(groups.items[i], 0755) != 0 && errno != EEXIST)
            return error_errno(error, "cannot make the cgroup %s (%s must be writable)", groups.items[i], CGROUPS);
        if (!file_write_text(AT_FDCWD, members, "0", 0, error))
            return false;
    }
    return groups.count > 0 || error_set(error, "there are no cgroups; mount cgroup2 at %s", CGROUPS);
}

bool cgroup_limit(const char *id, const Limits *limits, Error *error) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(id, &groups);
    bool unified = cgroup_is_unified();
    for (size_t i = 0; i < COUNT_OF(controls); i++) {
        uint64_t most = limits->most[controls[i].kind];
        AUTO_FREE char *path = most ? cgroup_find_file(&groups, controls[i].files[unified]) : NULL;
        AUTO_FREE char *value = string_format("%ju", (uintmax_t)(most * controls[i].scale[unified]));
        if (most && !path && !controls[i].optional)
            return error_set(error, "a limit cannot be held: this host's cgroups have no %s; enable that controller",
                             controls[i].files[unified]);
        if (path && !file_write_text(AT_FDCWD, path, value, 0, error))
            return error_wrap(error, "the kernel refuses a limit of %s", value);
    }
    return true;
}

bool cgroup_remove(const char *id) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(id, &groups);
    int64_t deadline = clock_now_ms() + REMOVAL_PATIENCE_MS;
    for (size_t i = 0; i < groups.count; i++) {
        while (rmdir(groups.items[i]) != 0 && errno == EBUSY) {
            if (clock_now_ms() > deadline)
                return false;
            clock_sleep_ms(2);
        }
    }
    return true;
}
