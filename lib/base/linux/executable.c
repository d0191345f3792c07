// The part of platform.h that finds the running program. Root does not link it.
#include <string.h>
#include <unistd.h>

#include "lib/base/platform.h"

bool platform_executable_path(char path[PATH_MAX]) {
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);
    if (length < 0)
        return false;
    path[length] = '\0';
    // The kernel adds this once an upgrade has replaced the file. Without it, the path leads to the new version.
    char *suffix = strrchr(path, ' ');
    if (suffix && strcmp(suffix, " (deleted)") == 0)
        *suffix = '\0';
    return true;
}
