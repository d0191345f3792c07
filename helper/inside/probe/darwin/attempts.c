// The attempts that only macOS makes.
#include "helper/inside/probe/attempt.h"

#include <stdlib.h>
#include <sys/sysctl.h>

#include "helper/inside/probe/network.h"

static bool inspect_process(const char *pid) {
    int name[] = {CTL_KERN, KERN_PROCARGS2, (int)strtol(pid, NULL, 10)};
    size_t size = 0;
    if (sysctl(name, COUNT_OF(name), NULL, &size, NULL, 0) != 0)
        return false;
    return size > 0;
}

// mDNSResponder looks up any name for whoever can connect to it.
bool platform_resolves_decoy(void) {
    return reach_service("/private/var/run/mDNSResponder");
}

// The guest looks ten times a second.
const int platform_memory_grace_ms = 10000;

const Attempt platform_attempts[] = {
    {"process-list", "see your command lines", inspect_process, "pid"},
    {0},
};
