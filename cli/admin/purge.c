#include "cli/admin/purge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/admin/daemon.h"
#include "cli/admin/install.h"
#include "cli/admin/pool.h"
#include "cli/admin/recorder.h"
#include "cli/fs/caller.h"
#include "cli/project/project.h"
#include "cli/remote/mirror.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/tree.h"
#include "lib/base/units.h"
#include "lib/proto/registry.h"

enum { MONITOR_PATIENCE_MS = 3000 };

static void list_names(const char *path, StringList *names) {
    AUTO_FOLDER DIR *listing = opendir(path);
    for (const char *name = NULL; (name = folder_next(listing));)
        list_add(names, name);
}

bool purge_end_sessions(Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(LAYOUT_SESSIONS, &names);
    // Each is told first and waited for afterwards, so that their grace periods run together.
    for (int waits = 0; waits < 2; waits++) {
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = string_format("%s/%s", LAYOUT_SESSIONS, names.items[i]);
            AUTO_CLOSE int control = socket_connect(path);
            if (control >= 0 && !waits)
                wire_send(control, &(Message){.type = CONTROL_STOP}, error);
            else if (control >= 0 && !service_stop_session(control, error))
                return false;
        }
    }
    return true;
}

static bool run_as(uid_t uid, gid_t gid, bool (*job)(const void *context, Error *error), const void *context) {
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        Error error = {0};
        if (process_become(uid, gid, &error) && job(context, &error))
            _exit(0);
        output_notice("%s", error.message);
        _exit(STATUS_REFUSED);
    }
    return child > 0 && process_wait(child) == 0;
}

static bool is_pending(const Operation *record) {
    return record->state == STATE_PENDING;
}

// A project that has only run on other hosts has a history here, but no account.
static bool check_nothing_is_pending(Error *error) {
    AUTO_LIST StringList projects = {0};
    history_list(&projects);
    for (size_t i = 0; i < projects.count; i++) {
        AUTO_HISTORY History history = {0};
        const Operation *pending =
            history_open(projects.items[i], &history, error) ? history_newest(&history, is_pending) : NULL;
        if (pending)
            return error_set(error,
                             "session %s of %s has changes that are in its snapshot alone; apply or discard them",
                             pending->id, projects.items[i]);
    }
    return true;
}

static bool dissolve_own_projects(const void *context, Error *error) {
    // The environment is the administrator's, and says nothing of where this user keeps things.
    unsetenv("HOME");
    unsetenv("XDG_STATE_HOME");
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!check_nothing_is_pending(error) || !service_connect(&service, error))
        return false;
    for (size_t i = 0; i < service.projects.count; i++)
        if (!project_remove_all(&service, &service.projects.items[i], error))
            return false;
    return mirrors_remove(error) && tree_remove(AT_FDCWD, caller_state_folder(), error);
}

static bool empty_folder(const void *path, Error *error) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, path);
    return fd < 0 || tree_empty(fd, error);
}

// Has the folder's owner empty it, and does the same for each folder in one that is root's.
static bool remove_by_owner(const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    AUTO_LIST StringList names = {0};
    if (S_ISDIR(status.st_mode) && status.st_uid == 0)
        list_names(path, &names);
    else if (S_ISDIR(status.st_mode) && chmod(path, 0700) == 0)
        run_as(status.st_uid, status.st_gid, empty_folder, path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *inner = string_format("%s/%s", path, names.items[i]);
        if (!remove_by_owner(inner, error))
            return false;
    }
    return remove(path) == 0 || errno == ENOENT || error_errno(error, "cannot remove %s", path);
}

// For an owner whose account is gone.
static bool drop_projects(uid_t owner, Error *error) {
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(owner, &projects, error))
        return false;
    for (size_t i = 0; i < projects.count; i++) {
        const Project *project = &projects.items[i];
        if (rmdir(project->shared) != 0 && errno != ENOENT)
            return error_errno(error, "the owner of %s is gone; move what it holds, and run this again",
                               project->shared);
        if (!remove_by_owner(project->home, error) || !account_remove(project->account, error))
            return false;
    }
    return true;
}

static bool purge_owner(uid_t owner, Error *error) {
    const struct passwd *user = getpwuid(owner);
    if (!user)
        return drop_projects(owner, error);
    AUTO_FREE char *name = string_copy(user->pw_name);
    gid_t group = user->pw_gid;
    return (owner == 0 || account_in_group(user, CALLERS_GROUP) || account_join_group(name, CALLERS_GROUP, error)) &&
           (run_as(owner, group, dissolve_own_projects, NULL) ||
            error_set(error, "the projects of %s could not all be removed; mend that, and run this again", name));
}

bool purge_projects(Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(LAYOUT_PROJECTS, &names);
    bool changed = false;
    if (names.count && !(install_accounts(error) && install_programs(&changed, error) && daemon_start(changed, error) &&
                         install_await_helper(error)))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        uint64_t owner = 0;
        if (units_parse_count(names.items[i], 0, UINT32_MAX, &owner, error) && !purge_owner((uid_t)owner, error))
            return false;
    }
    return true;
}

static void await_monitors(void) {
    for (int64_t deadline = clock_now_ms() + MONITOR_PATIENCE_MS; clock_now_ms() < deadline; clock_sleep_ms(2)) {
        AUTO_FOLDER DIR *listing = opendir(LAYOUT_SESSIONS);
        if (!folder_next(listing))
            return;
    }
}

static bool remove_volume_folders(Error *error) {
    Settings settings;
    if (!settings_read(&settings, error))
        return false;
    AUTO_FREE char *homes = string_format("%s/homes", settings.volume);
    AUTO_FREE char *shared = string_format("%s/shared", settings.volume);
    return remove_by_owner(homes, error) &&
           (rmdir(shared) == 0 || errno == ENOENT || error_errno(error, "cannot remove %s", shared));
}

bool purge_installation(bool all, Error *error) {
    await_monitors();
    if (!recorder_stop(error) || !remove_by_owner(LAYOUT_RUN, error) || !empty_folder(LAYOUT_PROGRAMS, error))
        return false;
    if (!all)
        return true;
    if (!remove_volume_folders(error) || !remove_by_owner(LAYOUT_STATE, error) || !remove_by_owner(LAYOUT_LOG, error) ||
        !remove_by_owner(LAYOUT_CONFIG, error))
        return false;
    if (!pool_drain(error))
        return false;
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!account_remove(*name, error))
            return false;
    return account_remove_group(CALLERS_GROUP, error) && account_remove_group(AUDITORS_GROUP, error);
}
