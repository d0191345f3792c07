// The attempts that only macOS makes.
#include "helper/inside/probe/attempt.h"

#include <stdlib.h>
#include <sys/sysctl.h>

static bool inspect_process(const char *pid) {
    int name[] = {CTL_KERN, KERN_PROCARGS2, (int)strtol(pid, NULL, 10)};
    size_t size = 0;
    if (sysctl(name, COUNT_OF(name), NULL, &size, NULL, 0) != 0)
        return false;
    return size > 0;
}

const Attempt platform_attempts[] = {
    {"process-list", "see your command lines", inspect_process, "pid"},
    {0},
};
