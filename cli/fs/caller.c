#include "cli/fs/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/list.h"
#include "lib/base/path.h"

static char *resolve_absolute(const char *path) {
    char real[PATH_MAX];
    if (realpath(path, real))
        return string_copy(real);
    AUTO_LIST StringList parts = {0};
    list_split(&parts, path, '/');
    char *resolved = string_copy("/");
    for (size_t i = 0; i < parts.count; i++) {
        if (strcmp(parts.items[i], "..") == 0) {
            path_go_up(resolved);
        } else if (strcmp(parts.items[i], ".") != 0) {
            AUTO_FREE char *longer = string_format("%s/%s", resolved[1] ? resolved : "", parts.items[i]);
            free(resolved);
            resolved = string_copy(realpath(longer, real) ? real : longer);
        }
    }
    return resolved;
}

const char *caller_home(void) {
    static char *home;
    if (!home) {
        const char *named = getenv("HOME");
        const struct passwd *entry = named && named[0] == '/' ? NULL : getpwuid(getuid());
        home = resolve_absolute(entry ? entry->pw_dir : named && named[0] == '/' ? named : "/");
    }
    return home;
}

char *caller_resolve(const char *path) {
    char here[PATH_MAX];
    const char *below_home = path_below(path, "~");
    const char *base = path[0] == '/' ? "" : below_home && path[0] ? caller_home() : getcwd(here, sizeof here);
    AUTO_FREE char *absolute = string_format("%s/%s", base ? base : "/nonexistent", below_home ? below_home : path);
    return resolve_absolute(absolute);
}

static char *own_folder(const char *variable, const char *fallback) {
    const char *base = getenv(variable);
    AUTO_FREE char *path = string_format("%s/sandvault", base && base[0] == '/' ? base : fallback);
    return caller_resolve(path);
}

const char *caller_config_folder(void) {
    static char *folder;
    return folder ? folder : (folder = own_folder("XDG_CONFIG_HOME", "~/.config"));
}

const char *caller_state_folder(void) {
    static char *folder;
    return folder ? folder : (folder = own_folder("XDG_STATE_HOME", "~/.local/state"));
}

bool caller_make_folders(const char *path, Error *error) {
    if (mkdir(path, 0700) == 0)
        return chmod(path, 0700) == 0 || error_errno(error, "cannot make %s", path);
    if (errno == EEXIST)
        return true;
    AUTO_FREE char *parent = string_copy(path);
    if (errno != ENOENT || !path_go_up(parent))
        return error_errno(error, "cannot make %s", path);
    return caller_make_folders(parent, error) &&
           (mkdir(path, 0700) == 0 || errno == EEXIST || error_errno(error, "cannot make %s", path));
}

int caller_open_state(const char *relative, Error *error) {
    AUTO_FREE char *path = string_format("%s/%s", caller_state_folder(), relative);
    if (!caller_make_folders(path, error))
        return -1;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        error_errno(error, "cannot open %s", path);
    return fd;
}

int caller_lock_state(const char *relative, Error *error) {
    AUTO_CLOSE int fd = caller_open_state(relative, error);
    if (fd < 0 || flock(fd, LOCK_EX) == 0)
        return descriptor_take(&fd);
    error_errno(error, "cannot lock %s/%s", caller_state_folder(), relative);
    return -1;
}

bool caller_is_inside(void) {
    return getenv("SANDVAULT_SESSION") && access(LAYOUT_SOCKET, F_OK) != 0;
}
