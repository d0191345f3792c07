#include "cli/snapshot/select.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/snapshot/pending.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

const Option select_options[] = {{"directory", 'C', "DIR", "act as if started in DIR"}, {0}};

static char *starting_folder(const Arguments *arguments) {
    const char *named = arguments_value(arguments, "directory"), *remembered = getenv("PWD");
    // The session may have deleted the folder that the person's shell is in.
    bool is_gone = !getcwd((char[PATH_MAX]){0}, PATH_MAX) && remembered && remembered[0] == '/';
    return caller_resolve(named ? named : is_gone ? remembered : ".");
}

bool select_history(const Arguments *arguments, History *history, Error *error) {
    const char *id = arguments_word(arguments, 0);
    AUTO_FREE char *folder = starting_folder(arguments), *project = history_locate(folder);
    if (project && !history_open(project, history, error))
        return false;
    if (project && (!id || history_find(history, id, error)))
        return true;
    if (id && !arguments_has(arguments, "directory")) {
        AUTO_FREE char *elsewhere = history_locate_id(id, NULL, error);
        history_close(history);
        return elsewhere && history_open(elsewhere, history, error);
    }
    if (id)
        return history_find(history, id, error) != NULL;
    error_set(error, "there is no snapshot of %s; `sandvault shell` and the agents take one, and `run` with --snapshot",
              folder);
    error->code = ENOENT;
    return false;
}

int select_open_project(const History *history, Error *error) {
    AUTO_CLOSE int fd = open(history->project, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char real[PATH_MAX];
    if (fd >= 0 && platform_descriptor_path(fd, real) && strcmp(real, history->project) == 0)
        return descriptor_take(&fd);
    if (fd >= 0 || errno == ELOOP || errno == ENOTDIR)
        error_set(error, "%s is no longer a plain folder, so it was left alone", history->project);
    else if (errno == ENOENT || errno == EACCES)
        error_errno(error, "make %s a folder that you can open, with mkdir or chmod u+rwx", history->project);
    else
        error_errno(error, "cannot open %s", history->project);
    return -1;
}

static bool find_end(History *history, Operation *record, Error *error) {
    if (record->view)
        return pending_collect(history, record, error);
    if (operation_is_away(record))
        return error_set(error, "the changes of %s (%s) are still there; once it has ended, add --host to fetch them",
                         record->id, record->command);
    if (operation_is_deferred(record)) {
        record->after = record->before;
        return true;
    }
    AUTO_CLOSE int project = select_open_project(history, error);
    return project >= 0 && history_snapshot(history, project, &(Snapshot){0}, NULL, error) &&
           history_save(history, error);
}

Operation *select_operation(const Arguments *arguments, History *history, bool (*accepts)(const Operation *),
                            const char *none, Error *error) {
    const char *id = arguments_word(arguments, 0);
    Operation *record = id ? history_find(history, id, error) : history_newest(history, accepts);
    if (!record && !id)
        error_set(error, "%s in %s; `sandvault snapshots` lists what there is", none, history->project);
    bool lacks_end = record && record->state == STATE_INTERRUPTED && hash_is_empty(&record->after);
    return lacks_end && !find_end(history, record, error) ? NULL : record;
}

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
