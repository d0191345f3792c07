#include "cli/move/move.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/audit_report.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/git/scan_cache.h"
#include "cli/policy/policy_file.h"
#include "cli/project/acl_share.h"
#include "cli/snapshot/history.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

static bool is_gone(const char *path) {
    return lstat(path, &(struct stat){0}) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

static bool check_move(const Service *service, const Project *project, const char *to, Error *error) {
    if (project->path[0] != '/')
        return error_set(error, "the scratch project has no folder");
    if (projects_find(&service->projects, to))
        return error_set(error, "that is a project already; first run: sandvault project remove %s", to);
    if (strcmp(to, "/") == 0 || strcmp(to, caller_home()) == 0)
        return error_set(error, "that folder is too wide to share");
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(service, &sessions, error))
        return false;
    for (size_t i = 0; i < sessions.count; i++)
        if (strcmp(sessions.items[i].project, project->path) == 0)
            return error_set(error, "a session still runs in it; end it with: sandvault stop %s", sessions.items[i].id);
    return history_check_move(project->path, to, error);
}

// Before the helper knows, so that no grant is left that `project remove` would miss.
static bool note_new_place(const Project *project, const char *to, Error *error) {
    if (!agent_paths_record(&(StringList){(char *[]){(char *)to}, 1}, &(StringList){0}, error))
        return false;
    return acl_share_note_move(project, to, error);
}

// The helper comes last. While it has the old path, the move is seen to be unfinished.
static bool move_records(Service *service, const Project *project, const char *to, Project *moved, Error *error) {
    AUTO_CLOSE int folder = tree_open(AT_FDCWD, to);
    if (folder < 0)
        return error_errno(error, "cannot open it as a folder");
    if (!note_new_place(project, to, error))
        return false;
    if (!history_move(project->path, to, error))
        return false;
    if (project_provide_moved(service, project->path, folder, moved, error))
        return true;
    history_move(to, project->path, &(Error){0});
    return false;
}

static bool move(Service *service, const Project *project, const char *to, Project *moved, Error *error) {
    if (!check_move(service, project, to, error))
        return false;
    bool renames = is_gone(to);
    if (renames && !copy_rename(AT_FDCWD, project->path, AT_FDCWD, to))
        return error_errno(error, "move the folder yourself, and run this again");
    if (move_records(service, project, to, moved, error))
        return true;
    if (renames)
        copy_rename(AT_FDCWD, to, AT_FDCWD, project->path);
    return false;
}

bool project_move(Service *service, const Project *project, const char *to, Error *error) {
    Project moved;
    if (!move(service, project, to, &moved, error))
        return error_wrap(error, "cannot move the project %s to %s", project_label(project->path), to);
    policy_file_move_trust(project->path, to);
    scan_cache_delete(project->path);
    audit_report(AUDIT_PROJECT_MOVED, NULL, to, json_pack("{s:o}", "path", json_from_text(project->path)));
    *projects_find(&service->projects, project->path) = moved;
    return true;
}

// Whether what is at this path now has been shared there, and so has become the project.
static bool is_in_use(const WritableList *list, const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return !is_gone(path);
    FileIdentity present = file_identity(path, &status);
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++)
        if (file_identities_match(&entry->identity, &present) && strcmp(entry->path, path) == 0)
            return true;
    return false;
}

// Whether the folder was shared under this entry's path, and no other has taken its place.
static bool has_left(const WritableList *list, const WritablePath *entry, const FileIdentity *folder) {
    // Without a time of birth, a new folder that got a deleted one's inode would get its account too.
    return folder->born && entry->identity.born && file_identities_match(&entry->identity, folder) &&
           !is_in_use(list, entry->path);
}

static void list_old_paths(const char *folder, StringList *paths) {
    struct stat status;
    const WritableList *list = writable_list_current(&(Error){0});
    if (!list || lstat(folder, &status) != 0)
        return;
    FileIdentity identity = file_identity(folder, &status);
    for (const WritablePath *entry = list->items; entry < list->items + list->count; entry++)
        if (has_left(list, entry, &identity))
            list_add(paths, entry->path);
}

// A project with no .git has nothing to mark its top, so each folder above is tried. Returns that top, or NULL.
static char *find_renamed_folder(const char *directory, const ProjectList *projects, const Project **project) {
    AUTO_FREE char *folder = string_copy(directory);
    do {
        AUTO_LIST StringList old_paths = {0};
        list_old_paths(folder, &old_paths);
        for (size_t i = 0; i < old_paths.count; i++) {
            *project = projects ? projects_find(projects, old_paths.items[i]) : NULL;
            if (*project || !projects)
                return TAKE(folder);
        }
    } while (path_go_up(folder));
    return NULL;
}

bool project_follow_move(Service *service, Place *place, Error *error) {
    const Project *project = NULL;
    bool is_new = !place->known && place->project[0];
    AUTO_FREE char *top = is_new ? find_renamed_folder(place->project, &service->projects, &project) : NULL;
    if (!top)
        return true;
    AUTO_FREE char *old_path = string_copy(project->path);
    if (!project_move(service, project, top, error))
        return false;
    output_notice("this project has moved from %s; its account, snapshots and pending changes have followed it",
                  old_path);
    AUTO_FREE char *directory = TAKE(place->directory);
    place_free(place);
    return place_find(&service->projects, directory, place, error);
}

bool project_follow_move_at(const char *folder, Error *error) {
    AUTO_FREE char *real = caller_resolve(folder ? folder : ".");
    AUTO_FREE char *top = caller_is_inside() ? NULL : find_renamed_folder(real, NULL, &(const Project *){0});
    AUTO_SERVICE Service service = NO_SERVICE;
    AUTO_PLACE Place place = {0};
    // The command itself says what is wrong with the helper or the folder, if it needs them.
    if (!top || !service_connect(&service, &(Error){0}))
        return true;
    if (!place_find(&service.projects, folder, &place, &(Error){0}))
        return true;
    return project_follow_move(&service, &place, error);
}
