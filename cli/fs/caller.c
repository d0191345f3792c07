#include "cli/fs/caller.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/layout.h"
#include "lib/base/list.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"

// realpath fails on a path that does not exist yet. Such a one is resolved a name at a time, as far as it does.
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

// Each folder is looked up once for each user: a child of `uninstall` becomes another, and must not keep root's.
static bool must_look_up(const char *known, uid_t *user) {
    uid_t now = getuid();
    bool is_stale = !known || *user != now;
    *user = now;
    return is_stale;
}

const char *caller_account_home(void) {
    static char *home;
    static uid_t user;
    if (must_look_up(home, &user)) {
        const struct passwd *entry = getpwuid(getuid());
        home = resolve_absolute(entry && entry->pw_dir[0] == '/' ? entry->pw_dir : "/");
    }
    return home;
}

// A Mac's sudo keeps HOME. Root would then leave files of its own among that person's state, and lock them out of it.
static bool is_kept_by_sudo(const char *home) {
    const char *person = getenv("SUDO_UID");
    struct stat status;
    if (getuid() != 0 || !person || stat(home, &status) != 0)
        return false;
    return status.st_uid != 0 && status.st_uid == strtoul(person, NULL, 10);
}

static const char *find_home(void) {
    const char *named = getenv("HOME");
    if (!named || named[0] != '/' || is_kept_by_sudo(named))
        return caller_account_home();
    return named;
}

const char *caller_home(void) {
    static char *home;
    static uid_t user;
    if (must_look_up(home, &user))
        home = resolve_absolute(find_home());
    return home;
}

char *caller_make_absolute(const char *path) {
    if (path[0] == '/')
        return string_copy(path);
    const char *below_home = path_below(path, "~");
    if (below_home && path[0])
        return string_format("%s/%s", caller_home(), below_home);
    char working[PATH_MAX];
    // The working directory may have been deleted.
    if (!getcwd(working, sizeof working))
        return string_format("/nonexistent/%s", path);
    return string_format("%s/%s", working, path);
}

char *caller_resolve(const char *path) {
    AUTO_FREE char *absolute = caller_make_absolute(path);
    return resolve_absolute(absolute);
}

static char *xdg_path(const char *variable, const char *fallback) {
    const char *base = getenv(variable);
    AUTO_FREE char *path = string_format("%s/sandvault", base && base[0] == '/' ? base : fallback);
    return caller_make_absolute(path);
}

const char *caller_config_path(void) {
    static char *path;
    if (!path)
        path = xdg_path("XDG_CONFIG_HOME", "~/.config");
    return path;
}

const char *caller_config_folder(void) {
    static char *folder;
    static uid_t user;
    if (must_look_up(folder, &user))
        folder = caller_resolve(caller_config_path());
    return folder;
}

const char *caller_state_folder(void) {
    static char *folder;
    static uid_t user;
    if (must_look_up(folder, &user)) {
        AUTO_FREE char *path = xdg_path("XDG_STATE_HOME", "~/.local/state");
        folder = caller_resolve(path);
    }
    return folder;
}

bool caller_make_folders(const char *path, Error *error) {
    if (mkdir(path, 0700) == 0) {
        // The umask may have taken away some of the owner's bits.
        if (chmod(path, 0700) != 0)
            return error_errno(error, "cannot make %s", path);
        return true;
    }
    if (errno == EEXIST)
        return true;
    if (errno != ENOENT)
        return error_errno(error, "cannot make %s", path);
    AUTO_FREE char *parent = string_copy(path);
    if (!path_go_up(parent))
        return error_errno(error, "cannot make %s", path);
    if (!caller_make_folders(parent, error))
        return false;
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", path);
    return true;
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
    AUTO_FREE char *path = string_format("%s/%s", caller_state_folder(), relative);
    if (!caller_make_folders(path, error))
        return -1;
    return lock_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
}

bool caller_is_inside(void) {
    return getenv("SANDVAULT_SESSION") && access(LAYOUT_SOCKET, F_OK) != 0;
}
