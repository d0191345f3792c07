#include "lib/confine/linux/cgroup_paths.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/file.h"

const char *const cgroup_controllers[] = {"memory", "pids", "cpu", "cpuacct"};

bool cgroup_is_unified(void) {
    return access(CGROUPS "/cgroup.controllers", F_OK) == 0;
}

void cgroup_find(const char *id, StringList *groups) {
    static Buffer own;
    if (cgroup_is_unified())
        list_adopt(groups, string_format("%s/%s", CGROUP_UNIFIED_PARENT, id));
    else if (!own.length)
        file_read(AT_FDCWD, "/proc/self/cgroup", 1 << 16, &own, &(Error){0});
    AUTO_FREE char *lines = string_copy(buffer_text(&own));
    for (char *rest = lines; rest;) {
        char *path = strsep(&rest, "\n");
        strsep(&path, ":");
        AUTO_LIST StringList names = {0};
        list_split(&names, path ? strsep(&path, ":") : "", ',');
        for (size_t i = 0; path && i < CGROUP_CONTROLLERS; i++)
            if (list_contains(&names, cgroup_controllers[i]))
                list_adopt(groups, string_format("%s/%s%s/sandvault-%s", CGROUPS, cgroup_controllers[i], path, id));
    }
}

char *cgroup_find_file(const StringList *groups, const char *name) {
    for (size_t i = 0; i < groups->count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", groups->items[i], name);
        if (access(path, F_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}
