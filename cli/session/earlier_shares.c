#include "cli/session/earlier_shares.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/evidence.h"
#include "cli/client/service.h"
#include "cli/fs/caller.h"
#include "cli/git/layout.h"
#include "cli/snapshot/history.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"

// `paths` is an object that serves as a set.
static void add_path(json_t *paths, const char *path) {
    if (path[0] == '/' && !path_below(path, caller_state_folder()))
        json_object_set_new_nocheck(paths, path, json_true());
}

static bool add_registered(json_t *paths, Error *error) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, error))
        return false;
    for (size_t i = 0; i < service.projects.count; i++) {
        const Project *project = &service.projects.items[i];
        add_path(paths, project->path);
        add_path(paths, project->shared);
        AUTO_FREE char *separate = project->path[0] == '/' ? git_separate_folder_of(project->path) : NULL;
        if (separate)
            add_path(paths, separate);
    }
    return true;
}

// A session's start names its project, and its policy names all else that it could write, worktrees included.
static bool add_logged(const char *line, size_t size, void *paths) {
    AUTO_JSON *record = line ? json_loadb(line, size, 0, NULL) : NULL;
    add_path(paths, json_text_at(record, "project"));
    const json_t *files = json_object_get(json_object_get(record, "rules"), "files");
    const json_t *shares = json_object_get(files, "write");
    for (size_t i = 0; i < json_array_size(shares); i++)
        if (json_is_string(json_array_get(shares, i)))
            add_path(paths, json_string_value(json_array_get(shares, i)));
    return true;
}

static bool add_from_service(json_t *paths) {
    // A machine that only sends work to other hosts has no service, and never had.
    if (access(LAYOUT_STATE, F_OK) != 0 && errno == ENOENT)
        return true;
    if (!add_registered(paths, &(Error){0}))
        return false;
    AuditQuery query = {
        .selection = SELECT_MATCHES,
        .uid = getuid(),
        .events = AUDIT_BIT(AUDIT_SESSION_START) | AUDIT_BIT(AUDIT_POLICY),
    };
    AUTO_JSON *verdict = evidence_query(&(Evidence){0}, &query, (AuditVisitor){add_logged, paths}, &(Error){0});
    return verdict != NULL;
}

bool earlier_shares_find(WritableList *found) {
    AUTO_JSON *paths = json_object();
    AUTO_LIST StringList with_history = {0};
    history_list(&with_history);
    for (size_t i = 0; i < with_history.count; i++)
        add_path(paths, with_history.items[i]);
    bool is_complete = add_from_service(paths);
    for (void *each = json_object_iter(paths); each; each = json_object_iter_next(paths, each))
        writable_list_add(found, json_object_iter_key(each), 0);
    return is_complete;
}
