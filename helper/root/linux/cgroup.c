#include "helper/root/linux/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/confine/linux/cgroup_paths.h"

enum { REMOVAL_TIMEOUT_MS = 2000 };
// The kernel takes a share of the processor as microseconds in each 100,000, and a limit is in thousandths of a core.
enum { CPU_SCALE = 100 };

// A control file, which gets the limit times `scale`.
typedef struct {
    LimitKind kind;
    const char *file;
    uint64_t scale;
    bool is_optional; // a host with no swap accounting lacks it
} Control;

// In the order of writing. Swap must not add to the memory: version 1 limits the sum of both, and version 2 swap alone.
enum { CONTROLS = 4 };
static const Control v1_controls[CONTROLS] = {
    {LIMIT_MEMORY, "memory.limit_in_bytes", 1},
    {LIMIT_MEMORY, "memory.memsw.limit_in_bytes", 1, .is_optional = true},
    {LIMIT_PROCESSES, "pids.max", 1},
    {LIMIT_CPUS, "cpu.cfs_quota_us", CPU_SCALE},
};
static const Control v2_controls[CONTROLS] = {
    {LIMIT_MEMORY, "memory.max", 1},
    {LIMIT_MEMORY, "memory.swap.max", 0, .is_optional = true},
    {LIMIT_PROCESSES, "pids.max", 1},
    {LIMIT_CPUS, "cpu.max", CPU_SCALE},
};

// Failures are passed over here. A controller that the host withholds matters only when a limit needs it, and
// apply_control says so then.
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
    if (groups.count == 0)
        return error_set(error, "there are no cgroups; mount cgroup2 at %s", CGROUPS);
    if (unified)
        make_unified_parent();
    for (size_t i = 0; i < groups.count; i++) {
        // A thread that moves itself through `tasks` is spared a wait of several milliseconds.
        AUTO_FREE char *members = string_format("%s/%s", groups.items[i], unified ? "cgroup.procs" : "tasks");
        if (mkdir(groups.items[i], 0755) != 0 && errno != EEXIST)
            return error_errno(error, "cannot make the cgroup %s (%s must be writable)", groups.items[i], CGROUPS);
        // "0" means the writer.
        if (!file_write_text(AT_FDCWD, members, "0", 0, error))
            return false;
    }
    return true;
}

static bool apply_control(const StringList *groups, const Control *control, uint64_t limit, Error *error) {
    AUTO_FREE char *path = cgroup_find_file(groups, control->file);
    if (!path && control->is_optional)
        return true;
    if (!path)
        return error_set(error, "a limit cannot be held: this host's cgroups have no %s; enable that controller",
                         control->file);
    AUTO_FREE char *value = string_format("%ju", (uintmax_t)(limit * control->scale));
    if (!file_write_text(AT_FDCWD, path, value, 0, error))
        return error_wrap(error, "the kernel refuses a limit of %s", value);
    return true;
}

bool cgroup_limit(const char *id, const Limits *limits, Error *error) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(id, &groups);
    const Control *controls = cgroup_is_unified() ? v2_controls : v1_controls;
    for (size_t i = 0; i < CONTROLS; i++) {
        uint64_t limit = limits->max[controls[i].kind];
        if (limit == 0)
            continue;
        if (!apply_control(&groups, &controls[i], limit, error))
            return false;
    }
    return true;
}

bool cgroup_remove(const char *id) {
    AUTO_LIST StringList groups = {0};
    cgroup_find(id, &groups);
    int64_t deadline = clock_now_ms() + REMOVAL_TIMEOUT_MS;
    for (size_t i = 0; i < groups.count; i++) {
        while (rmdir(groups.items[i]) != 0 && errno == EBUSY) {
            if (clock_now_ms() > deadline)
                return false;
            clock_sleep_ms(2);
        }
    }
    return true;
}
