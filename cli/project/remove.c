// Removing a project, as a transaction. If it is cut short it can be run again, and no step loses work.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/git/scan_cache.h"
#include "cli/project/acl_parents.h"
#include "cli/project/acl_share.h"
#include "cli/project/project.h"
#include "cli/snapshot/forget.h"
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

static bool take_back_shares(const Service *service, const Project *project, Transaction *transaction, Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!acl_share_list(project, &paths, error))
        return false;
    // The project too, in case it was shared under another XDG_STATE_HOME, unless it lies where it never could be.
    if (acl_parents_check(project->path, &(Error){0}))
        list_add_unique(&paths, project->path);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_CLOSE int fd = open_in_place(paths.items[i]);
        if (fd < 0)
            continue;
        if (!repair(service, fd, error))
            return error_wrap(error, "in %s", paths.items[i]);
        if (!acl_share_take_back(project, fd, transaction, error))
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
    for (int number = 2; lstat(path, &(struct stat){0}) == 0; number++) {
        memory_release(&path);
        path = string_format("%s/%s-shared-%d", caller_home(), project->account, number);
    }
    return path;
}

typedef struct {
    const Service *service;
    const Project *project;
    bool is_reusable;
    char *state; // the path of what the caller's state folder has about it
    History history;
    char *draft; // the copy of the shared folder, until it is whole; NULL if there was nothing to copy
} Removal;

static void removal_free(Removal *removal) {
    history_close(&removal->history);
    free(removal->state);
    free(removal->draft);
}

static bool check(void *job, Error *error) {
    Removal *removal = job;
    const Project *project = removal->project;
    // The scratch project has no path, so its snapshots are of its shared folder.
    if (!forget_check(project->path[0] ? project->path : project->shared, &removal->history, error))
        return false;
    AUTO_LIST StringList shares = {0};
    if (!acl_share_list(project, &shares, error))
        return false;
    if (!transaction_check_removable(removal->state, error))
        return false;
    return transaction_check_removable(project->shared, error);
}

static char *question(void *job) {
    const Removal *removal = job;
    return string_format("Remove the account %s, its home and what sandvault keeps about %s%s? Your work stays.",
                         removal->project->account, project_label(removal->project->path),
                         removal->history.count ? ", with the snapshots that undo needs" : "");
}

static void unlock(void *job) {
    history_close(&((Removal *)job)->history);
}

static bool copy_shared_folder(Removal *removal, Transaction *transaction, Error *error) {
    const Project *project = removal->project;
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, project->shared);
    if (shared < 0 || is_empty(project->shared))
        return true;
    if (!repair(removal->service, shared, error))
        return false;
    removal->draft = string_format("%s/.%s-shared.sandvault-draft", caller_home(), project->account);
    // A copy that was cut short is thrown away: the original is still there.
    if (!tree_remove(AT_FDCWD, removal->draft, error))
        return false;
    if (!copy_as_own(shared, ".", AT_FDCWD, removal->draft, error))
        return false;
    AUTO_CLOSE int copy = tree_open(AT_FDCWD, removal->draft);
    sync_set_add_file_system(&transaction->unsynced, copy);
    return true;
}

static bool save(void *job, Transaction *transaction, Error *error) {
    Removal *removal = job;
    // The helper refuses this while a session runs. From here on none can start, or write while files are copied.
    AUTO_MESSAGE Message closing = {.type = REQUEST_PROJECT_CLOSE};
    wire_put_text(&closing, removal->project->path);
    if (!service_call(removal->service, &closing, NULL, error))
        return false;
    if (!copy_shared_folder(removal, transaction, error))
        return error_wrap(error, "cannot save %s, so move or delete what is there first", removal->project->shared);
    return true;
}

static void abandon(void *job) {
    const Removal *removal = job;
    if (removal->draft)
        tree_remove(AT_FDCWD, removal->draft, &(Error){0});
}

static bool empty_shared_folder(const Removal *removal, Transaction *transaction, Error *error) {
    if (!removal->draft)
        return true;
    AUTO_FREE char *destination = choose_destination(removal->project);
    if (!copy_rename(AT_FDCWD, removal->draft, AT_FDCWD, destination))
        return error_errno(error, "cannot make %s", destination);
    AUTO_CLOSE int home = open(caller_home(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    sync_set_add(&transaction->unsynced, home);
    if (!transaction_sync(transaction, error))
        return false;
    output_notice("what was in the shared folder is now in %s", destination);
    // Safe, since the copy fails rather than leave a file out.
    AUTO_CLOSE int shared = tree_open(AT_FDCWD, removal->project->shared);
    return tree_empty(shared, error);
}

static bool act(void *job, Transaction *transaction, Error *error) {
    Removal *removal = job;
    if (!take_back_shares(removal->service, removal->project, transaction, error)) {
        abandon(removal);
        return false;
    }
    if (!empty_shared_folder(removal, transaction, error))
        return false;
    // The state lists the shares, so it stays until they have all been taken back.
    if (!transaction_sync(transaction, error))
        return false;
    if (!transaction_remove(transaction, removal->state, error))
        return false;
    if (!forget_history(&removal->history, transaction, error))
        return false;
    scan_cache_delete(removal->project->path);
    // The account goes last: while it exists, a removal that failed can be run again.
    AUTO_MESSAGE Message request = {.type = REQUEST_PROJECT_REMOVE};
    if (removal->is_reusable)
        wire_put_number(&request, true);
    return service_call(removal->service, &request, NULL, error);
}

static bool run_removal(const Service *service, const Project *project, const Arguments *arguments, bool is_reusable,
                        Error *error) {
    static const TransactionSteps steps = {
        .check = check, .question = question, .unlock = unlock, .save = save, .abandon = abandon, .act = act};
    AUTO_FREE char *name = project_state_name(project);
    AUTO(removal_free)
    Removal removal = {.service = service,
                       .project = project,
                       .is_reusable = is_reusable,
                       .state = string_format("%s/%s", caller_state_folder(), name)};
    if (!transaction_run(&steps, &removal, arguments, error))
        return error_wrap(error, "cannot remove %s", project_label(project->path));
    return true;
}

bool project_remove(const Service *service, const Project *project, const Arguments *arguments, Error *error) {
    return run_removal(service, project, arguments, false, error);
}

bool project_remove_all(const Service *service, const Project *project, Error *error) {
    return run_removal(service, project, NULL, false, error);
}

bool project_remove_throwaway(const Service *service, const Project *project, bool is_reusable, Error *error) {
    return run_removal(service, project, NULL, is_reusable, error);
}
