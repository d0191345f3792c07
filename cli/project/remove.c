// Removing a project. Each step can be run again, and none loses work.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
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
    if (fd < 0)
        return -1;
    char real[PATH_MAX];
    if (!platform_descriptor_path(fd, real))
        return -1;
    if (strcmp(real, path) != 0)
        return -1;
    return descriptor_take(&fd);
}

// Has the account open its files to the caller. A session does so as it ends, unless it is killed outright.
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
        if (fd < 0)
            continue;
        if (!repair(service, fd, error))
            return error_wrap(error, "in %s", paths.items[i]);
        if (!acl_share_take_back(project, fd, error))
            return error_wrap(error, "in %s", paths.items[i]);
    }
    // Only now, since shares may have parents in common, and the account passes through them for each repair.
    for (size_t i = 0; i < paths.count; i++)
        if (!acl_parents_close(project, paths.items[i], error))
            return false;
    return true;
}

static bool is_empty(const char *path) {
    AUTO_FOLDER DIR *listing = opendir(path);
    return !folder_next(listing);
}

// A path in the caller's home that is not taken.
static char *choose_destination(const Project *project) {
    char *path = string_format("%s/%s-shared", caller_home(), project->account);
    for (int number = 2; access(path, F_OK) == 0; number++) {
        memory_release(&path);
        path = string_format("%s/%s-shared-%d", caller_home(), project->account, number);
    }
    return path;
}

static bool copy_out(const Service *service, int shared, const char *destination, Error *error) {
    if (!repair(service, shared, error))
        return false;
    return copy_as_own(shared, ".", AT_FDCWD, destination, error);
}

static bool save_shared_folder(const Service *service, const Project *project, Error *error) {
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, project->shared);
    if (shared < 0 || is_empty(project->shared))
        return true;
    AUTO_FREE char *destination = choose_destination(project);
    if (!copy_out(service, shared, destination, error))
        return error_wrap(error, "cannot save %s, so move or delete what is there first", project->shared);
    output_notice("what was in the shared folder is now in %s", destination);
    // Safe, since the copy fails rather than leave a file out.
    return tree_empty(shared, error);
}

static bool remove_state(const Project *project, Error *error) {
    AUTO_FREE char *name = project_state_name(project);
    AUTO_FREE char *path = string_format("%s/%s", caller_state_folder(), name);
    return tree_remove(AT_FDCWD, path, error);
}

static bool remove_project(const Service *service, const Project *project, Error *error) {
    // First, so that no session writes while the files are copied.
    AUTO_MESSAGE Message closing = {.type = REQUEST_PROJECT_CLOSE};
    wire_put_text(&closing, project->path);
    if (!service_call(service, &closing, NULL, error))
        return false;
    if (!take_back_shares(service, project, error))
        return false;
    if (!save_shared_folder(service, project, error))
        return false;
    // The state lists the shares, so it stays until they have all been taken back.
    if (!remove_state(project, error))
        return false;
    // The account goes last: while it exists, a removal that failed can be run again.
    return service_call(service, &(Message){.type = REQUEST_PROJECT_REMOVE}, NULL, error);
}

bool project_remove_all(const Service *service, const Project *project, Error *error) {
    if (!remove_project(service, project, error))
        return error_wrap(error, "cannot remove %s", project_label(project->path));
    return true;
}
