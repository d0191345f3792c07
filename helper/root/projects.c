// A project's record, account and folders. The record comes first and goes last, so a crash leaves nothing unlisted.
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/root/projects.h"
#include "helper/root/service.h"
#include "helper/root/session_locks.h"
#include "helper/root/shares.h"
#include "lib/base/descriptor.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/proto/registry.h"

static Project *record_project(const Monitor *monitor, ProjectList *projects, const char *path, Error *error) {
    if (projects->count >= monitor->settings.max_projects) {
        error_set(error,
                  "you have %zu projects, which is the limit; see `sandvault project remove`, or max_projects in "
                  "%s",
                  projects->count, LAYOUT_SETTINGS);
        return NULL;
    }
    Project project = {0};
    if (!registry_take_uid(&monitor->settings, &project.uid, error))
        return NULL;
    char label[17];
    const char *name = path[0] ? path_name(path) : "scratch";
    snprintf(label, sizeof label, "%.16s", registry_is_spare(project.uid) ? "pool" : name);
    for (char *at = label; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '_');
    snprintf(project.path, sizeof project.path, "%s", path);
    snprintf(project.account, sizeof project.account, "%s%s-%u", PROJECT_ACCOUNT_PREFIX, label, project.uid);
    snprintf(project.home, sizeof project.home, "%s/homes/%s", monitor->settings.volume, project.account);
    snprintf(project.shared, sizeof project.shared, "%s/shared/%s", monitor->settings.volume, project.account);
    Project *added = projects_add(projects, &project);
    return registry_write(monitor->caller, projects, error) ? added : NULL;
}

// Only root can write the parent, so the path cannot have been swapped for a link.
static bool make_folder(const char *path, uid_t uid, gid_t gid, Error *error) {
    return ((mkdir(path, 0700) == 0 || errno == EEXIST) && lchown(path, uid, gid) == 0) ||
           error_errno(error, "cannot make %s", path);
}

bool project_open(Monitor *monitor, Message *request, Message *reply, Error *error) {
    char path[PATH_MAX] = "";
    ProjectKind kind = (ProjectKind)wire_get_number(request, PROJECT_THROWAWAY);
    Share folder = {path, kind == PROJECT_IN_PLACE ? wire_get_descriptor(request) : -1};
    if (kind == PROJECT_THROWAWAY)
        snprintf(path, sizeof path, THROWAWAY_PREFIX "%s", monitor->id);
    if (!wire_finish(request, error) ||
        (folder.fd >= 0 && (!share_locate(folder.fd, path, error) || !share_check(monitor, &folder, true, error))))
        return false;
    AUTO_CLOSE int lock = registry_lock(error);
    AUTO_PROJECTS ProjectList projects = {0};
    if (lock < 0 || !registry_read(monitor->caller, &projects, error))
        return false;
    Project *project = projects_find(&projects, path);
    if (!project && !(project = record_project(monitor, &projects, path, error)))
        return false;
    project->ready = true;
    project_put(reply, project);
    return account_create(project->account, project->uid, project->home, error) &&
           make_folder(project->home, project->uid, project->uid, error) &&
           make_folder(project->shared, monitor->caller, monitor->caller_group, error) &&
           registry_write(monitor->caller, &projects, error);
}

Project *project_look_up(const Monitor *monitor, const char *path, ProjectList *projects, Error *error) {
    if (!registry_read(monitor->caller, projects, error))
        return NULL;
    Project *project = projects_find(projects, path);
    if (!project)
        error_set(error, "you have no project at %s; see: sandvault project list", path);
    return project;
}

static bool check_unused(const Monitor *monitor, const char *path, Error *error) {
    AUTO_LIST StringList ids = {0};
    claims_list(monitor->caller, &ids);
    SessionInfo record;
    for (size_t i = 0; i < ids.count; i++)
        if (claim_read(ids.items[i], &record) && (strcmp(record.project, path) == 0 || strstr(path, record.id)))
            return error_set(error, "a session still runs in the project; end it with: sandvault stop %s", record.id);
    return true;
}

bool project_close(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *path = wire_get_text(request);
    AUTO_CLOSE int lock = wire_finish(request, error) ? registry_lock(error) : -1;
    AUTO_PROJECTS ProjectList projects = {0};
    Project *project = lock < 0 ? NULL : project_look_up(monitor, path, &projects, error);
    if (!project || !check_unused(monitor, path, error))
        return false;
    // A session makes itself known and then reads this, so one side always sees the other.
    project->ready = false;
    if (!registry_write(monitor->caller, &projects, error) || !check_unused(monitor, path, error))
        return false;
    chmod(project->home, 0700);
    AUTO_CLOSE int errand = service_spawn_as("sandvault-guest", "errand", project->uid, project->uid, error);
    project_put(reply, project);
    wire_put_descriptor(reply, errand);
    return errand >= 0;
}

static bool remove_folder(const char *path, Error *error) {
    return rmdir(path) == 0 || errno == ENOENT || error_errno(error, "cannot remove %s", path);
}

bool project_remove(Monitor *monitor, Message *request, Message *reply, Error *error) {
    const char *path = wire_get_text(request);
    AUTO_CLOSE int lock = wire_finish(request, error) ? registry_lock(error) : -1;
    AUTO_PROJECTS ProjectList projects = {0};
    Project *project = lock < 0 ? NULL : project_look_up(monitor, path, &projects, error);
    if (!project)
        return false;
    if (project->ready)
        return error_set(error, "the project was opened again meanwhile; nothing more was removed");
    if (!remove_folder(project->home, error) || !remove_folder(project->shared, error) ||
        !account_remove(project->account, error))
        return false;
    *project = projects.items[--projects.count];
    return registry_write(monitor->caller, &projects, error);
}
