// The requests that make and remove projects. The registry's entry is written first and removed last, and every step
// can be repeated. So a crash leaves nothing that is not listed, and the same request finishes the job.
#include "helper/root/projects.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/accounts.h"
#include "helper/root/program.h"
#include "helper/root/session_locks.h"
#include "helper/root/shares.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/proto/registry.h"

Project *project_look_up(const Monitor *monitor, const char *path, ProjectList *projects, Error *error) {
    if (!registry_read(monitor->caller, projects, error))
        return NULL;
    Project *project = projects_find(projects, path);
    if (!project)
        error_set(error, "you have no project at %s; see: sandvault project list", path);
    return project;
}

// Such as "sv-my_app-70001". The caller chose the folder's name, and the result goes to useradd and into paths, so only
// its letters and digits are kept. The uid makes it unique.
static void name_account(Project *project) {
    const char *name = project->path[0] ? path_name(project->path) : "scratch";
    // An account that `setup --accounts` made ahead of time has its name already.
    if (registry_is_spare(project->uid))
        name = "pool";
    char label[17];
    snprintf(label, sizeof label, "%.16s", name);
    for (char *at = label; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)tolower((unsigned char)*at) : '_';
    snprintf(project->account, sizeof project->account, "%s%s-%u", PROJECT_ACCOUNT_PREFIX, label, project->uid);
}

// With a uid that no project has had.
static bool choose_new_account(const Settings *settings, Project *project, Error *error) {
    if (!registry_take_uid(settings, &project->uid, error))
        return false;
    name_account(project);
    snprintf(project->home, sizeof project->home, "%s/homes/%s", settings->volume, project->account);
    snprintf(project->shared, sizeof project->shared, "%s/shared/%s", settings->volume, project->account);
    return true;
}

// Adds an entry that is not yet ready.
static bool register_project(const Monitor *monitor, ProjectList *projects, ProjectKind kind, const char *path,
                             Error *error) {
    if (projects->count >= monitor->settings.max_projects)
        return error_set(
            error, "you have %zu projects, which is the limit; see `sandvault project remove`, or max_projects in %s",
            projects->count, LAYOUT_SETTINGS);
    Project project = {0};
    snprintf(project.path, sizeof project.path, "%s", path);
    bool is_brief = kind == PROJECT_THROWAWAY || kind == PROJECT_TRIAL;
    bool has_account = is_brief && accounts_take_emptied(monitor, &project);
    if (!has_account && !choose_new_account(&monitor->settings, &project, error))
        return false;
    projects_add(projects, &project);
    return registry_write(monitor->caller, projects, error);
}

// Only root can write the parent, so the path cannot have been swapped for a link.
static bool make_folder(const char *path, uid_t owner, gid_t group, Error *error) {
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", path);
    if (lchown(path, owner, group) != 0)
        return error_errno(error, "cannot give %s to uid %u", path, owner);
    return true;
}

// The path under which the registry lists a project. That of a project in place comes from the folder that the caller
// opened, and must own. The scratch project's is "".
static bool read_project_path(const Monitor *monitor, Message *request, ProjectKind kind, char path[PATH_MAX],
                              Error *error) {
    if (kind == PROJECT_BY_PATH)
        return sandbox_read_claimed_path(request, path, error);
    bool is_in_place = kind == PROJECT_IN_PLACE || kind == PROJECT_TRIAL;
    int folder = is_in_place ? wire_get_descriptor(request) : -1;
    if (!wire_finish(request, error))
        return false;
    if (kind == PROJECT_THROWAWAY || kind == PROJECT_THROWAWAY_UNCONFINED)
        snprintf(path, PATH_MAX, "%s%s", THROWAWAY_PREFIX, monitor->id);
    if (!is_in_place)
        return true;
    if (!share_locate(folder, path, error))
        return false;
    return share_check(monitor, &(Share){.path = path, .fd = folder}, true, error);
}

static bool check_no_session_runs(const Monitor *monitor, const char *path, Error *error) {
    AUTO_LIST StringList ids = {0};
    session_locks_list(monitor->caller, &ids);
    for (size_t i = 0; i < ids.count; i++) {
        SessionInfo session;
        if (!session_lock_read(ids.items[i], &session))
            continue;
        // An ephemeral session is listed under its folder's project, but may run as a throwaway project's account.
        AUTO_FREE char *throwaway = string_format("%s%s", THROWAWAY_PREFIX, session.id);
        if (strcmp(session.project, path) == 0 || strcmp(throwaway, path) == 0)
            return error_set(error, "a session still runs in the project; end it with: sandvault stop %s", session.id);
    }
    return true;
}

// Gives one of the caller's entries another path. The account stays theirs, so this gives no access.
static bool move_project(const Monitor *monitor, ProjectList *projects, const char *from, const char *to,
                         Error *error) {
    Project *project = projects_find(projects, from);
    if (!project || from[0] != '/' || to[0] != '/')
        return error_set(error, "you have no project at %s; see: sandvault project list", from);
    snprintf(project->path, sizeof project->path, "%s", to);
    return check_no_session_runs(monitor, from, error);
}

// Makes a project's account and folders, or whichever of them are missing. One that has moved keeps those that it has.
bool handle_project_open(Monitor *monitor, Message *request, Message *reply, Error *error) {
    ProjectKind kind = (ProjectKind)wire_get_number(request, PROJECT_MOVED);
    const char *old_path = kind == PROJECT_MOVED ? wire_get_text(request) : NULL;
    if (old_path)
        kind = (ProjectKind)wire_get_number(request, PROJECT_BY_PATH);
    char path[PATH_MAX] = "";
    if (!read_project_path(monitor, request, kind, path, error))
        return false;
    AUTO_CLOSE int lock = registry_lock(error);
    if (lock < 0)
        return false;
    AUTO_PROJECTS ProjectList projects = {0};
    if (!registry_read(monitor->caller, &projects, error))
        return false;
    bool is_new = !projects_find(&projects, path);
    if (is_new && old_path && !move_project(monitor, &projects, old_path, path, error))
        return false;
    if (is_new && !old_path && !register_project(monitor, &projects, kind, path, error))
        return false;
    Project *project = projects_find(&projects, path);
    if (!accounts_provide(monitor, project, error))
        return false;
    if (!make_folder(project->home, project->uid, project->uid, error))
        return false;
    if (!make_folder(project->shared, monitor->caller, monitor->caller_group, error))
        return false;
    project->ready = true;
    project_put(reply, project);
    return registry_write(monitor->caller, &projects, error);
}

// The first half of removing a project: no session can start in it any more. Root never walks or empties a folder that
// an agent could write. So it starts a process as the project's account, which the supervisor then tells to empty the
// home. That process is in no sandbox, but runs only sandvault's code. The caller owns the shared folder, and empties
// it.
bool handle_project_close(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *path = wire_get_text(request);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int lock = registry_lock(error);
    if (lock < 0)
        return false;
    AUTO_PROJECTS ProjectList projects = {0};
    Project *project = project_look_up(monitor, path, &projects, error);
    if (!project)
        return false;
    // This first look spares a project that is in use from being marked.
    if (!check_no_session_runs(monitor, path, error))
        return false;
    // A start takes no registry lock. It publishes its session and then reads `ready`, while this clears `ready` and
    // then looks for sessions. So of two that race, at least one sees the other.
    project->ready = false;
    if (!registry_write(monitor->caller, &projects, error))
        return false;
    if (!check_no_session_runs(monitor, path, error))
        return false;
    // The rest can be slow, and must not keep other callers waiting.
    descriptor_close(&lock);
    accounts_close(project);
    // An agent may have closed the home even to its own account. A half-made project has none, so this may fail.
    platform_unlock(AT_FDCWD, project->home);
    chmod(project->home, 0700);
    Program maintenance = program_for_maintenance(project->uid);
    AUTO_CLOSE int channel = program_open(&maintenance, NULL, error);
    if (channel < 0)
        return false;
    project_put(reply, project);
    wire_put_descriptor(reply, channel);
    return true;
}

static bool remove_empty_folder(const char *path, Error *error) {
    if (rmdir(path) != 0 && errno != ENOENT)
        return error_errno(error, "cannot remove %s", path);
    return true;
}

// The second half: removes the folders, which must be empty by now, the account, and last the entry.
bool handle_project_remove(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *path = wire_get_text(request);
    bool is_reusable = wire_get_number(request, 1);
    if (!wire_finish(request, error))
        return false;
    AUTO_CLOSE int lock = registry_lock(error);
    if (lock < 0)
        return false;
    AUTO_PROJECTS ProjectList projects = {0};
    Project *project = project_look_up(monitor, path, &projects, error);
    if (!project)
        return false;
    if (project->ready)
        return error_set(error, "the project was opened again meanwhile; nothing more was removed");
    if (!remove_empty_folder(project->home, error))
        return false;
    if (!remove_empty_folder(project->shared, error))
        return false;
    if (!accounts_release(monitor, project, is_reusable, error))
        return false;
    // The last entry takes its place.
    *project = projects.items[--projects.count];
    return registry_write(monitor->caller, &projects, error);
}
