#include "cli/snapshot/overlap.h"

#include <string.h>

#include "cli/client/service.h"
#include "cli/snapshot/changes.h"
#include "cli/snapshot/risk.h"
#include "cli/ui/output.h"

enum { MAX_PATHS = 8 };

// A history has no times of ending, and needs none. A file's time of change only goes forward, so the first file or
// folder that has two different ones tells which of two snapshots was taken later.
static Visit compare_times(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    int *order = context;
    const Entry *first = &entries[0], *second = &entries[1];
    if (*order || !first->kind || first->kind != second->kind || first->inode != second->inode)
        return VISIT_SKIP;
    *order = (first->changed > second->changed) - (first->changed < second->changed);
    return *order == 0 && changes_lie_below(first, second) ? VISIT_ENTER : VISIT_SKIP;
}

// False too if nothing changed between them.
static bool is_later(ObjectStore *store, const Snapshot *first, const Snapshot *second) {
    int order = 0;
    if (!snapshot_visit(store, (Snapshot[]){*first, *second}, 2, compare_times, &order, &(Error){0}))
        return false;
    return order > 0;
}

// The files that changed while both ran, with a repository as one name. NULL if nothing did.
static char *list_common_changes(ObjectStore *store, const Operation *subject, const Operation *other) {
    const Snapshot *start = subject->number > other->number ? &subject->before : &other->before;
    const Snapshot *end = &subject->after;
    if (other->state != STATE_RUNNING && is_later(store, end, &other->after))
        end = &other->after;
    if (!is_later(store, end, start))
        return NULL;
    AUTO_CHANGES ChangeList changes = {0};
    if (!changes_between(store, start, end, &changes, &(Error){0}) || changes.count == 0)
        return NULL;
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < changes.count && names.count <= MAX_PATHS; i++) {
        char *path = changes.items[i].path;
        const char *inside = risk_inside_git(path);
        if (inside)
            path[inside - path] = '\0';
        if (!list_contains(&names, path))
            list_add(&names, names.count < MAX_PATHS ? path : "and more");
    }
    return list_join(&names, ", ");
}

static void print_if_overlapping(ObjectStore *store, const Operation *subject, const Operation *other) {
    AUTO_FREE char *paths = list_common_changes(store, subject, other);
    if (!paths)
        return;
    if (other->kind == OPERATION_SESSION)
        output_line(stdout, COLOUR_YELLOW, "It overlaps session %s (%s).", other->id, other->command);
    else
        output_line(stdout, COLOUR_YELLOW, "It overlaps the %s %s.", operation_kind_name(other), other->id);
    output_line(stdout, COLOUR_YELLOW, "  What changed while both ran is taken back too, whichever of them did it: %s",
                paths);
}

static void print_running(const char *id, const char *command) {
    output_line(stdout, COLOUR_YELLOW, "Session %s (%s) is still running here, and files may change under it.", id,
                command);
}

// Only the helper knows of a session that takes no snapshots.
static void print_running_without_snapshot(const History *history) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &(Error){0}))
        return;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(&service, &sessions, &(Error){0}))
        return;
    for (size_t i = 0; i < sessions.count; i++) {
        const SessionInfo *session = &sessions.items[i];
        if (strcmp(session->project, history->project) == 0 && !history_find(history, session->id, &(Error){0}))
            print_running(session->id, session->command);
    }
}

void overlap_print(History *history, const Operation *subject) {
    for (size_t i = 0; i < history->count; i++) {
        const Operation *other = history->operations[i];
        if (other == subject || operation_is_deferred(other))
            continue;
        if (subject->kind == OPERATION_SESSION)
            print_if_overlapping(&history->store, subject, other);
        if (other->state == STATE_RUNNING)
            print_running(other->id, other->command);
    }
    print_running_without_snapshot(history);
}
