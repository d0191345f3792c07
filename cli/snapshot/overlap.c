#include "cli/snapshot/overlap.h"

#include <string.h>
#include <unistd.h>

#include "cli/client/evidence.h"
#include "cli/client/service.h"
#include "cli/snapshot/changes.h"
#include "cli/snapshot/risk.h"
#include "cli/ui/output.h"

enum { MAX_PATHS = 8, MAX_SESSIONS = 8 };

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

// A search of the audit log for sessions that ran beside the subject, and that the history does not have.
typedef struct {
    const History *history;
    const Operation *subject;
    bool has_started, has_ended; // the subject, as far as the log has been read
    json_t *later;               // the set of sessions that started after its end
    StringList *found;
} LogSearch;

static bool note_record(const char *line, size_t size, void *context) {
    LogSearch *search = context;
    AUTO_JSON *record = json_loadb(line, size, 0, NULL);
    const char *id = json_text_at(record, "session");
    bool is_end = audit_event_find(json_text_at(record, "event")) == AUDIT_SESSION_END;
    if (strcmp(id, search->subject->id) == 0) {
        search->has_started = true;
        search->has_ended = is_end;
        return true;
    }
    if (!search->has_started || strcmp(json_text_at(record, "project"), search->history->project) != 0)
        return true;
    if (!is_end && search->has_ended)
        json_object_set_new(search->later, id, json_true());
    if (!is_end || json_object_get(search->later, id) || history_find(search->history, id, &(Error){0}))
        return true;
    list_add(search->found, search->found->count < MAX_SESSIONS ? id : "and more");
    return search->found->count <= MAX_SESSIONS;
}

// With no helper there is no log to ask.
static void print_ended_without_snapshot(const History *history, const Operation *subject) {
    AuditQuery query = {.selection = SELECT_MATCHES,
                        .uid = getuid(),
                        .events = AUDIT_BIT(AUDIT_SESSION_START) | AUDIT_BIT(AUDIT_SESSION_END)};
    // A session enters the history before it starts.
    audit_time_format((int64_t)subject->started * 1000, query.since);
    AUTO_JSON *later = json_object();
    AUTO_LIST StringList found = {0};
    LogSearch search = {.history = history, .subject = subject, .later = later, .found = &found};
    json_decref(evidence_query(&(Evidence){0}, &query, (AuditVisitor){note_record, &search}, &(Error){0}));
    if (found.count == 0)
        return;
    AUTO_FREE char *ids = list_join(&found, ", ");
    output_line(stdout, COLOUR_YELLOW, "It overlaps sessions that have no snapshot: %s.", ids);
    output_line(stdout, COLOUR_YELLOW, "  Whatever they changed in place while it ran is taken back too.");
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
    if (subject->kind == OPERATION_SESSION)
        print_ended_without_snapshot(history, subject);
    print_running_without_snapshot(history);
}
