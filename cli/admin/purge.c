// RUNS AS ROOT, AND DELETES FILES. The functions that are given to run_as run as another user.
#include "cli/admin/purge.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/admin/daemon.h"
#include "cli/admin/install.h"
#include "cli/admin/pool.h"
#include "cli/admin/recorder.h"
#include "cli/fs/aside.h"
#include "cli/fs/caller.h"
#include "cli/project/project.h"
#include "cli/remote/mirror.h"
#include "cli/snapshot/forget.h"
#include "cli/ui/output.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/tree.h"
#include "lib/base/units.h"
#include "lib/proto/registry.h"

enum { MONITOR_TIMEOUT_MS = 3000 };

typedef bool UserJob(const void *context, Error *error);

// A folder that is missing has none.
static void list_names(const char *path, StringList *names) {
    AUTO_FOLDER DIR *listing = opendir(path);
    for (const char *name = folder_next(listing); name; name = folder_next(listing))
        list_add(names, name);
}

// -1 if the session has ended, or the name is not a session's control socket.
static int connect_to_session(const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", LAYOUT_SESSIONS, name);
    return socket_connect(path);
}

bool purge_end_sessions(Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(LAYOUT_SESSIONS, &names);
    // All are told before any is waited for, so that their grace periods run together. One that misses this is told
    // again below.
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int control = connect_to_session(names.items[i]);
        if (control >= 0)
            wire_send(control, &(Message){.type = CONTROL_STOP}, &(Error){0});
    }
    for (size_t i = 0; i < names.count; i++) {
        AUTO_CLOSE int control = connect_to_session(names.items[i]);
        if (control < 0)
            continue;
        if (!service_stop_session(control, error))
            return false;
    }
    return true;
}

static _Noreturn void exit_with_failure(const Error *error) {
    output_notice("%s", error->message);
    _exit(STATUS_REFUSED);
}

// Runs `job` in a child that has given up root for good, and waits. The child prints its own error.
static bool run_as(uid_t uid, gid_t gid, UserJob *job, const void *context) {
    fflush(NULL);
    pid_t child = fork();
    if (child < 0)
        return false;
    if (child > 0)
        return process_wait(child) == 0;
    Error error = {0};
    if (!process_become(uid, gid, &error))
        exit_with_failure(&error);
    if (!job(context, &error))
        exit_with_failure(&error);
    _exit(0);
}

// These are the administrator's, and say nothing of where the owner keeps things.
static void forget_administrators_folders(void) {
    unsetenv("HOME");
    unsetenv("XDG_STATE_HOME");
}

// Runs as the owner. It goes by the histories and not by the registry, since a project that has only run on other
// hosts has a history here but no account.
static bool check_own_state(const void *are_stopped, Error *error) {
    forget_administrators_folders();
    if (!forget_check_all(*(const bool *)are_stopped, error))
        return false;
    return transaction_check_removable(caller_state_folder(), error);
}

// What undo and apply have moved aside is the owner's work, and stays.
static bool remove_own_state(Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(caller_state_folder(), &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(caller_state_folder(), names.items[i]);
        if (strcmp(names.items[i], ASIDE_IN_STATE) != 0) {
            if (!tree_remove(AT_FDCWD, path, error))
                return false;
        } else if (rmdir(path) != 0) {
            output_notice("%s stays, since it holds files that were moved aside", path);
        }
    }
    rmdir(caller_state_folder());
    return true;
}

// Runs as the owner.
static bool remove_own_projects(const void *context, Error *error) {
    forget_administrators_folders();
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    for (size_t i = 0; i < service.projects.count; i++)
        if (!project_remove_all(&service, &service.projects.items[i], error))
            return false;
    // Before the state folder, which has the ledgers that say which mirrors are safe to delete.
    if (!mirrors_remove(error))
        return false;
    return remove_own_state(error);
}

// Runs as the folder's owner. A folder that cannot be opened is left as it is.
static bool empty_folder(const void *path, Error *error) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, path);
    if (folder < 0)
        return true;
    return tree_empty(folder, error);
}

// A failure is not returned: the folder then still holds something, and removing it fails.
static void empty_as_owner(const char *path, const struct stat *status) {
    // The owner may have shut itself out.
    if (chmod(path, 0700) != 0)
        return;
    run_as(status->st_uid, status->st_gid, empty_folder, path);
}

// Deletes `path` and all below it. Root goes down only into folders of its own, and lstat keeps it from following a
// symbolic link. sandvault makes no folder of root's that others can write, so nobody can swap a name on the way.
static bool remove_by_owner(const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (S_ISDIR(status.st_mode) && status.st_uid == 0) {
        AUTO_LIST StringList names = {0};
        list_names(path, &names);
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *inner = string_format("%s/%s", path, names.items[i]);
            if (!remove_by_owner(inner, error))
                return false;
        }
    } else if (S_ISDIR(status.st_mode)) {
        empty_as_owner(path, &status);
    }
    if (remove(path) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", path);
    return true;
}

// For an owner whose own account has been deleted, so that there is nobody to become.
static bool remove_orphaned_projects(uid_t owner, Error *error) {
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(owner, &projects, error))
        return false;
    for (size_t i = 0; i < projects.count; i++) {
        const Project *project = &projects.items[i];
        // A shared folder holds a person's work, so it goes only if it is empty.
        if (rmdir(project->shared) != 0 && errno != ENOENT)
            return error_errno(error, "the owner of %s is gone; move what it holds, and run this again",
                               project->shared);
        if (!remove_by_owner(project->home, error))
            return false;
        if (!account_remove(project->account, error))
            return false;
    }
    return true;
}

static bool remove_projects_of(uid_t owner, Error *error) {
    const struct passwd *user = getpwuid(owner);
    if (!user)
        return remove_orphaned_projects(owner, error);
    // Copied, since the next look-up overwrites `user`.
    AUTO_FREE char *name = string_copy(user->pw_name);
    gid_t group = user->pw_gid;
    // The helper answers only those who are enrolled. The group itself is removed at the end of the purge.
    bool is_enrolled = owner == 0 || account_in_group(user, CALLERS_GROUP);
    if (!is_enrolled && !account_join_group(name, CALLERS_GROUP, error))
        return false;
    if (!run_as(owner, group, remove_own_projects, NULL))
        return error_set(error, "the projects of %s could not all be removed; mend that, and run this again", name);
    return true;
}

// The registry has a file for each owner, named by uid. Its other files are passed over.
static bool read_owner(const char *name, uid_t *owner) {
    uint64_t number = 0;
    if (!units_parse_count(name, 0, UINT32_MAX, &number, &(Error){0}))
        return false;
    *owner = (uid_t)number;
    return true;
}

static bool check_orphaned_projects(uid_t owner, Error *error) {
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(owner, &projects, error))
        return false;
    for (size_t i = 0; i < projects.count; i++) {
        AUTO_FOLDER DIR *listing = opendir(projects.items[i].shared);
        if (folder_next(listing))
            return error_set(error, "the owner of %s is gone; move what it holds, and run this again",
                             projects.items[i].shared);
    }
    return true;
}

static bool check_projects_of(uid_t owner, bool are_stopped, Error *error) {
    const struct passwd *user = getpwuid(owner);
    if (!user)
        return check_orphaned_projects(owner, error);
    if (!run_as(owner, user->pw_gid, check_own_state, &are_stopped))
        return error_set(error,
                         "the projects of %s cannot all be removed, so nothing was; mend that, and run this again",
                         user->pw_name);
    return true;
}

bool purge_check(bool are_stopped, Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(LAYOUT_PROJECTS, &names);
    for (size_t i = 0; i < names.count; i++) {
        uid_t owner = 0;
        if (read_owner(names.items[i], &owner) && !check_projects_of(owner, are_stopped, error))
            return false;
    }
    return true;
}

bool purge_start_helper(Error *error) {
    AUTO_FOLDER DIR *registry = opendir(LAYOUT_PROJECTS);
    if (!folder_next(registry))
        return true;
    if (!install_accounts(error))
        return false;
    bool changed = false;
    if (!install_programs(&changed, error))
        return false;
    if (!daemon_start(changed, error))
        return false;
    return install_await_helper(error);
}

bool purge_projects(Error *error) {
    AUTO_LIST StringList names = {0};
    list_names(LAYOUT_PROJECTS, &names);
    for (size_t i = 0; i < names.count; i++) {
        uid_t owner = 0;
        if (read_owner(names.items[i], &owner) && !remove_projects_of(owner, error))
            return false;
    }
    return true;
}

// A session's monitor removes its files from LAYOUT_SESSIONS as it ends. A killed one does not, hence the timeout.
static void await_monitors(void) {
    int64_t deadline = clock_now_ms() + MONITOR_TIMEOUT_MS;
    while (clock_now_ms() < deadline) {
        AUTO_FOLDER DIR *listing = opendir(LAYOUT_SESSIONS);
        if (!folder_next(listing))
            return;
        clock_sleep_ms(2);
    }
}

static bool remove_volume_folders(Error *error) {
    Settings settings;
    if (!settings_read(&settings, error))
        return false;
    AUTO_FREE char *homes = string_format("%s/homes", settings.volume);
    if (!remove_by_owner(homes, error))
        return false;
    // Anything left in here is a person's work, so it stops the purge.
    AUTO_FREE char *shared = string_format("%s/shared", settings.volume);
    if (rmdir(shared) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", shared);
    return true;
}

static bool remove_stored_data(Error *error) {
    // First, since the settings in LAYOUT_CONFIG say where the volume is.
    if (!remove_volume_folders(error))
        return false;
    if (!remove_by_owner(LAYOUT_STATE, error))
        return false;
    if (!remove_by_owner(LAYOUT_LOG, error))
        return false;
    return remove_by_owner(LAYOUT_CONFIG, error);
}

static bool remove_accounts(Error *error) {
    if (!pool_drain(error))
        return false;
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!account_remove(*name, error))
            return false;
    if (!account_remove_group(CALLERS_GROUP, error))
        return false;
    return account_remove_group(AUDITORS_GROUP, error);
}

bool purge_installation(bool all, Error *error) {
    // The recorder stops after the monitors, so that the end of each session is in the log.
    await_monitors();
    if (!recorder_stop(error))
        return false;
    if (!remove_by_owner(LAYOUT_RUN, error))
        return false;
    // Root empties this one itself: nobody else can write there.
    if (!empty_folder(LAYOUT_PROGRAMS, error))
        return false;
    if (!all)
        return true;
    // The files go before the accounts, so that none is left to a uid that could be given to someone else.
    if (!remove_stored_data(error))
        return false;
    return remove_accounts(error);
}
