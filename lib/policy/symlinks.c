#include "lib/policy/symlinks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/list.h"
#include "lib/base/path.h"

enum { MOST_LINKS = 40 };

typedef struct {
    char *resolved, *refused;
    SymlinkJudge *may_follow;
    const void *context;
    int followed;
} Resolution;

static void descend(Resolution *resolution, const char *path);

static void enter(Resolution *resolution, const char *name) {
    AUTO_FREE char *parent = resolution->resolved;
    resolution->resolved = string_format("%s/%s", parent[1] ? parent : "", name);
    struct stat status;
    // What is too long to look at may be a link.
    if (!resolution->refused && strlen(resolution->resolved) >= PATH_MAX)
        resolution->refused = string_copy(resolution->resolved);
    if (resolution->refused || lstat(resolution->resolved, &status) != 0 || !S_ISLNK(status.st_mode))
        return;
    char target[PATH_MAX] = "";
    if (++resolution->followed > MOST_LINKS ||
        !resolution->may_follow(resolution->resolved, &status, resolution->context) ||
        readlink(resolution->resolved, target, sizeof target - 1) <= 0) {
        resolution->refused = string_copy(resolution->resolved);
        return;
    }
    free(resolution->resolved);
    resolution->resolved = string_copy(target[0] == '/' ? "/" : parent);
    descend(resolution, target);
}

static void descend(Resolution *resolution, const char *path) {
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], "..") == 0)
            path_go_up(resolution->resolved);
        else if (strcmp(names.items[i], ".") != 0)
            enter(resolution, names.items[i]);
    }
}

char *symlinks_resolve(const char *path, SymlinkJudge *may_follow, const void *context, char **refused) {
    Resolution resolution = {string_copy("/"), NULL, may_follow, context};
    descend(&resolution, path);
    if (refused)
        *refused = TAKE(resolution.refused);
    free(resolution.refused);
    return resolution.resolved;
}
