#include "cli/snapshot/select.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/snapshot/job.h"
#include "cli/snapshot/pending.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

const Option select_options[] = {{"directory", 'C', "DIR", "act as if started in DIR"}, {0}};

static char *starting_folder(const Arguments *arguments) {
    const char *named = arguments_value(arguments, "directory");
    if (named)
        return agent_paths_resolve_as_far_as_safe(named);
    // The session may have deleted the folder that the person's shell is in.
    bool is_gone = !getcwd((char[PATH_MAX]){0}, PATH_MAX);
    const char *remembered = getenv("PWD");
    if (is_gone && remembered && remembered[0] == '/')
        return agent_paths_resolve_as_far_as_safe(remembered);
    return caller_resolve(".");
}

static bool open_history_of_id(const char *id, History *history, Error *error) {
    AUTO_FREE char *project = history_locate_id(id, NULL, error);
    history_close(history);
    if (!project)
        return false;
    return history_open(project, history, error);
}

bool select_history(const Arguments *arguments, History *history, Error *error) {
    const char *id = arguments_word(arguments, 0);
    AUTO_FREE char *folder = starting_folder(arguments);
    AUTO_FREE char *project = history_locate(folder);
    if (project) {
        if (!history_open(project, history, error))
            return false;
        if (!id)
            return true;
        if (history_find(history, id, error))
            return true;
    }
    // An ID may be of any project, unless -C says which.
    if (id && !arguments_has(arguments, "directory"))
        return open_history_of_id(id, history, error);
    if (id)
        return history_find(history, id, error) != NULL;
    error_set(error, "there is no snapshot of %s; `sandvault shell` and the agents take one, and `run` with --snapshot",
              folder);
    error->code = ENOENT;
    return false;
}

// O_NOFOLLOW covers only the last name of a path. This shows that no link stands higher up.
static bool is_at_path(int fd, const char *path) {
    char real[PATH_MAX];
    if (!platform_descriptor_path(fd, real))
        return false;
    return strcmp(real, path) == 0;
}

int select_open_project(const History *history, Error *error) {
    AUTO_CLOSE int fd = tree_open(AT_FDCWD, history->project);
    if (fd >= 0 && is_at_path(fd, history->project))
        return descriptor_take(&fd);
    if (fd >= 0 || errno == ELOOP || errno == ENOTDIR)
        error_set(error, "%s is no longer a plain folder, so it was left alone", history->project);
    else if (errno == ENOENT || errno == EACCES)
        error_errno(error, "make %s a folder that you can open, with mkdir or chmod u+rwx", history->project);
    else
        error_errno(error, "cannot open %s", history->project);
    return -1;
}

// Gives an operation that was cut short its `after`.
static bool find_end(History *history, Operation *operation, Error *error) {
    if (operation->view)
        return pending_collect(history, operation, error);
    if (operation_is_away(operation))
        return error_set(error, "the changes of %s (%s) are still there; once it has ended, add --host to fetch them",
                         operation->id, operation->command);
    if (operation_is_deferred(operation)) {
        operation->after = operation->before;
        return true;
    }
    AUTO_CLOSE int project = select_open_project(history, error);
    if (project < 0)
        return false;
    // Taking a snapshot ends every operation that lacks an end.
    if (!history_snapshot_anyhow(history, project, &(Snapshot){0}, error))
        return false;
    return history_save(history, error);
}

static bool give_end(History *history, Operation *operation, Error *error) {
    if (operation->state != STATE_INTERRUPTED || !hash_is_empty(&operation->after))
        return true;
    if (!find_end(history, operation, error))
        return false;
    history_weigh(history);
    return true;
}

// Whether the project's folder has been emptied since a session whose snapshot could refill it.
static bool could_refill(History *history, const Operation *session) {
    AUTO_FOLDER DIR *folder = opendir(history->project);
    if (!folder || folder_next(folder))
        return false;
    Entry top;
    return snapshot_find(&history->store, &session->before, ".", &top, &(Error){0}) && !hash_is_empty(&top.hash);
}

char *select_other_half(const char *id, const char *project) {
    Error ignored;
    AUTO_FREE char *other = history_locate_id(id, project, &ignored);
    if (!other)
        return NULL;
    AUTO_FREE char *folder = history_folder(other);
    AUTO_HISTORY History history = {0};
    if (!history_read(folder, &history, &ignored))
        return NULL;
    const Operation *session = history_find(&history, id, &ignored);
    if (!session || session->kind != OPERATION_SESSION || session->effect == EFFECT_NONE)
        return NULL;
    if (hash_equal(&session->before, &session->after) || job_find_of(&history, session->number))
        return NULL;
    return TAKE(other);
}

// A session in a linked worktree that only committed has changed nothing there, but is not idle.
static bool changed_main_folder(const History *history, const Operation *session) {
    AUTO_FREE char *link = path_join(history->project, ".git");
    struct stat status;
    if (lstat(link, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    AUTO_FREE char *other = select_other_half(session->id, history->project);
    return other != NULL;
}

static bool is_passed_over(History *history, const Operation *operation) {
    if (!history_is_idle(history, operation))
        return false;
    if (operation->kind != OPERATION_SESSION)
        return true;
    return !could_refill(history, operation) && !changed_main_folder(history, operation);
}

// The newest that `accepts` and that changed something, or failing that the newest. NULL on failure.
static Operation *find_latest(History *history, bool (*accepts)(const Operation *), const char *none, Error *error) {
    Operation *newest = NULL;
    for (size_t i = history->count; i-- > 0;) {
        Operation *operation = history->operations[i];
        if (!accepts(operation))
            continue;
        if (!give_end(history, operation, error))
            return NULL;
        if (!newest)
            newest = operation;
        if (is_passed_over(history, operation))
            continue;
        if (operation != newest)
            output_notice("session %s changed nothing, so this is about %s", newest->id, operation->id);
        return operation;
    }
    if (!newest)
        error_set(error, "%s in %s; `sandvault snapshots` lists what there is", none, history->project);
    return newest;
}

Operation *select_operation(const Arguments *arguments, History *history, bool (*accepts)(const Operation *),
                            const char *none, Error *error) {
    history_weigh(history);
    const char *id = arguments_word(arguments, 0);
    if (!id)
        return find_latest(history, accepts, none, error);
    Operation *operation = history_find(history, id, error);
    if (!operation || !give_end(history, operation, error))
        return NULL;
    return operation;
}

// Resolves "." and ".." without looking at the disk, where the session may have put links.
static char *join_as_text(const char *base, const char *path) {
    AUTO_LIST StringList names = {0};
    list_split(&names, path, '/');
    char *joined = string_copy(path[0] == '/' ? "/" : base);
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(names.items[i], "..") == 0) {
            path_go_up(joined);
        } else if (strcmp(names.items[i], ".") != 0) {
            AUTO_FREE char *shorter = joined;
            joined = string_format("%s/%s", shorter[1] ? shorter : "", names.items[i]);
        }
    }
    return joined;
}

bool select_paths(const Arguments *arguments, const char *project, StringList *paths, Error *error) {
    AUTO_FREE char *folder = starting_folder(arguments);
    for (size_t i = 0; i < arguments->rest.count; i++) {
        const char *given = arguments->rest.items[i];
        AUTO_FREE char *plain = join_as_text(path_below(folder, project) ? folder : project, given);
        AUTO_FREE char *real = path_below(plain, project) ? string_copy(plain) : caller_resolve(plain);
        const char *below = path_below(real, project);
        if (!below || !given[0])
            return error_set(error, "'%s' is not a path in the project %s", given, project);
        list_add(paths, below[0] ? below : ".");
    }
    return true;
}
