#include "lib/confine/linux/cgroup_paths.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"

const char *const cgroup_controllers[] = {"memory", "pids", "cpu", "cpuacct"};

bool cgroup_is_unified(void) {
    return access(CGROUPS "/cgroup.controllers", F_OK) == 0;
}

// Takes a line of /proc/self/cgroup, such as "4:cpu,cpuacct:/system.slice", and adds the session's group for each of
// our controllers that it names.
static void add_v1_groups(char *line, const char *id, StringList *groups) {
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    const char *path = line;
    if (!path)
        return;
    AUTO_LIST StringList names = {0};
    list_split(&names, controllers, ',');
    for (size_t i = 0; i < CGROUP_CONTROLLERS; i++)
        if (list_contains(&names, cgroup_controllers[i]))
            list_adopt(groups, string_format("%s/%s%s/sandvault-%s", CGROUPS, cgroup_controllers[i], path, id));
}

void cgroup_find(const char *id, StringList *groups) {
    if (cgroup_is_unified()) {
        list_adopt(groups, string_format("%s/%s", CGROUP_UNIFIED_PARENT, id));
        return;
    }
    // Kept from the first call, because the supervisor cannot read /proc once it has confined itself.
    static Buffer own_groups;
    if (own_groups.length == 0)
        file_read(AT_FDCWD, "/proc/self/cgroup", 1 << 16, &own_groups, &(Error){0});
    AUTO_FREE char *lines = string_copy(buffer_text(&own_groups));
    for (char *rest = lines; rest;)
        add_v1_groups(strsep(&rest, "\n"), id, groups);
}

char *cgroup_find_file(const StringList *groups, const char *name) {
    for (size_t i = 0; i < groups->count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", groups->items[i], name);
        if (access(path, F_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}
