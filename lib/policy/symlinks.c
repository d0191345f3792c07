#include "lib/policy/symlinks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/list.h"
#include "lib/base/path.h"

enum { MAX_LINKS = 40 };

typedef struct {
    char *resolved, *refused;
    SymlinkJudge *may_follow;
    const void *context;
    int followed;
} Resolution;

static void descend(Resolution *resolution, const char *path);

static bool read_link(Resolution *resolution, const struct stat *status, char target[PATH_MAX]) {
    resolution->followed++;
    if (resolution->followed > MAX_LINKS)
        return false;
    // It is read first, so that a link that is replaced meanwhile is judged as the new one, and not the reverse.
    if (readlink(resolution->resolved, target, PATH_MAX - 1) <= 0)
        return false;
    return resolution->may_follow(resolution->resolved, status, resolution->context);
}

static void enter(Resolution *resolution, const char *name) {
    AUTO_FREE char *parent = resolution->resolved;
    resolution->resolved = string_format("%s/%s", parent[1] ? parent : "", name);
    // After a refusal the rest of the path is only appended.
    if (resolution->refused)
        return;
    // A path that is too long for lstat may be a link.
    if (strlen(resolution->resolved) >= PATH_MAX) {
        resolution->refused = string_copy(resolution->resolved);
        return;
    }
    struct stat status;
    if (lstat(resolution->resolved, &status) != 0 || !S_ISLNK(status.st_mode))
        return;
    char target[PATH_MAX] = "";
    if (!read_link(resolution, &status, target)) {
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
    Resolution resolution = {.resolved = string_copy("/"), .may_follow = may_follow, .context = context};
    descend(&resolution, path);
    if (refused)
        *refused = TAKE(resolution.refused);
    free(resolution.refused);
    return resolution.resolved;
}
