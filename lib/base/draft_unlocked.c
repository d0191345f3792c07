// The part of draft.h for writers that hold no lock, and for links. Root does not link it.
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/draft.h"

char *draft_unique_name(const char *path) {
    // The process ID alone would not do: sessions that share a home each number their processes from 1.
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return string_format("%s.%x-%lx", path, (unsigned)getpid(), (unsigned long)now.tv_nsec);
}

bool draft_create_symlink(Draft *draft, int folder, const char *name, const char *target) {
    unlinkat(folder, name, 0);
    if (symlinkat(target, folder, name) != 0)
        return false;
    *draft = (Draft){.folder = folder, .name = string_copy(name), .fd = -1};
    return true;
}
