#include "lib/base/path.h"

#include <string.h>

#include "lib/base/memory.h"

const char *path_below(const char *path, const char *folder) {
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    if (strncmp(path, folder, length) != 0)
        return NULL;
    const char *rest = path + length;
    if (rest[0] == '/')
        return rest + 1;
    // "/ab" starts with "/a", but is not in it.
    return rest[0] == '\0' ? rest : NULL;
}

bool path_is_plain(const char *path) {
    AUTO_FREE char *closed = string_format("%s/", path);
    return path[0] == '/' && !strstr(closed, "//") && !strstr(closed, "/./") && !strstr(closed, "/../");
}

bool path_overlaps(const char *first, const char *second) {
    return path_below(first, second) || path_below(second, first);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_go_up(char *path) {
    char *slash = strrchr(path, '/');
    if (!slash || strcmp(path, "/") == 0)
        return false;
    slash[slash == path ? 1 : 0] = '\0';
    return true;
}

char *path_join(const char *path, const char *name) {
    return strcmp(path, ".") == 0 ? string_copy(name) : string_format("%s/%s", path, name);
}
