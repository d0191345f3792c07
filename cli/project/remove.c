// Removing a project. Each step can be run again, and none loses work.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/project/acl_parents.h"
#include "cli/project/acl_share.h"
#include "cli/project/project.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/platform.h"
#include "lib/base/tree.h"

// -1 if it is gone, or a link now stands anywhere in its path.
static int open_in_place(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    char real[PATH_MAX];
    return fd >= 0 && platform_descriptor_path(fd, real) && strcmp(real, path) == 0 ? descriptor_take(&fd) : -1;
}

// A session that was killed outright had no time to do this.
static bool repair(const Service *service, int fd, Error *error) {
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_REPAIR};
    wire_put_descriptor(&request, fd);
    return service_call(service, &request, NULL, error);
}

static bool take_back_shares(const Service *service, const Project *project, Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!acl_share_list(project, &paths, error))
        return false;
    // The project always, in case it was shared under another XDG_STATE_HOME.
    list_add_unique(&paths, project->path);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_CLOSE int fd = open_in_place(paths.items[i]);
        if (fd >= 0 && !(repair(service, fd, error) && acl_share_take_back(project, fd, error)))
            return error_wrap(error, "in %s", paths.items[i]);
    }
    for (size_t i = 0; i < paths.count; i++)
        if (!acl_parents_close(project, paths.items[i], error))
            return false;
    return true;
}

static bool is_empty(const char *path) {
    AUTO_FOLDER DIR *listing = opendir(path);
    return !folder_next(listing);
}

static bool save_shared_folder(const Service *service, const Project *project, Error *error) {
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, project->shared);
    if (shared < 0 || is_empty(project->shared))
        return true;
    AUTO_FREE char *place = string_format("%s/%s-shared", caller_home(), project->account);
    for (int tries = 2; access(place, F_OK) == 0; tries++) {
        memory_release(&place);
        place = string_format("%s/%s-shared-%d", caller_home(), project->account, tries);
    }
    if (!repair(service, shared, error) || !acl_share_copy_out(shared, ".", AT_FDCWD, place, error))
        return error_wrap(error, "cannot save %s, so move or delete what is there first", project->shared);
    output_notice("what was in the shared folder is now in %s", place);
    return tree_empty(shared, error);
}

static bool forget(const Project *project, Error *error) {
    AUTO_FREE char *name = project_state_name(project);
    AUTO_FREE char *path = string_format("%s/%s", caller_state_folder(), name);
    return tree_remove(AT_FDCWD, path, error);
}

bool project_remove_all(const Service *service, const Project *project, Error *error) {
    AUTO_MESSAGE Message closing = {.type = REQUEST_PROJECT_CLOSE};
    wire_put_text(&closing, project->path);
    return (service_call(service, &closing, NULL, error) && take_back_shares(service, project, error) &&
            save_shared_folder(service, project, error) && forget(project, error) &&
            service_call(service, &(Message){.type = REQUEST_PROJECT_REMOVE}, NULL, error)) ||
           error_wrap(error, "cannot remove %s", project_label(project->path));
}
