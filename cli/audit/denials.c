#include "cli/audit/denials.h"

#include <string.h>
#include <unistd.h>

#include "cli/client/evidence.h"
#include "lib/audit/fields.h"

enum { MAX_DENIALS = 500 };

typedef struct {
    Denials *denials;
    const char *project; // NULL when looking by ID
    bool ambiguous;
} Search;

static void add(Denials *denials, const char *event, const json_t *record, json_int_t count) {
    static const char *const keys[] = {"host", "port", "address", "secret", "method", "path", "reason", "share"};
    AUTO_JSON *denial = json_pack("{ss}", "event", event);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        json_object_set(denial, keys[i], json_object_get(record, keys[i]));
    AUTO_FREE char *name = audit_json_text(denial);
    if (json_object_get(denials->records, name))
        return;
    bool names_something = json_text_at(denial, "host")[0] || audit_event_find(event) == AUDIT_FILE_MISSING;
    if (names_something && json_object_size(denials->records) < MAX_DENIALS)
        json_object_set(denials->records, name, denial);
    else
        denials->unnamed += count;
}

// A later session that fits the search takes the place of an earlier one.
static void start_session(Search *search, const json_t *record) {
    const char *project = json_text_at(record, "project");
    if (search->project) {
        if (strcmp(project, search->project) != 0 || json_integer_at(record, "uid") != getuid())
            return;
    } else if (search->denials->session) {
        search->ambiguous = true;
    }
    denials_free(search->denials);
    *search->denials = (Denials){.session = string_copy(json_text_at(record, "session")),
                                 .project = string_copy(project),
                                 .records = json_object()};
}

// A flood's summary still names the hosts, so rules can be suggested for them.
static void add_flood(Denials *denials, const json_t *record) {
    const char *event = json_text_at(record, "of");
    if (audit_event_find(event) != AUDIT_NETWORK_DENIED)
        return;
    const json_t *groups = json_object_get(record, "groups");
    for (size_t i = 0; i < json_array_size(groups); i++) {
        const json_t *group = json_array_get(groups, i);
        add(denials, event, group, json_integer_at(group, "count"));
    }
}

static bool visit(const char *line, size_t size, void *context) {
    Search *search = context;
    AUTO_JSON *record = json_loadb(line, size, 0, NULL);
    const char *name = json_text_at(record, "event");
    AuditEvent event = audit_event_find(name);
    if (event == AUDIT_SESSION_START) {
        start_session(search, record);
        return true;
    }
    if (!search->denials->session || strcmp(search->denials->session, json_text_at(record, "session")) != 0)
        return true;
    if (event == AUDIT_FLOOD)
        add_flood(search->denials, record);
    else
        add(search->denials, name, record, 1);
    return true;
}

bool denials_read(const char *id, const char *project, Denials *denials, Error *error) {
    if (id && (!id[0] || !audit_session_is_valid(id)))
        return error_set(error, "'%s' is not a session's ID; see: sandvault audit log --event session.start", id);
    AuditQuery query = {.selection = SELECT_MATCHES,
                        .uid = AUDIT_NO_USER,
                        .events = AUDIT_BIT(AUDIT_SESSION_START) | AUDIT_BIT(AUDIT_NETWORK_DENIED) |
                                  AUDIT_BIT(AUDIT_SECRET_DENIED) | AUDIT_BIT(AUDIT_FILE_MISSING) |
                                  AUDIT_BIT(AUDIT_FLOOD)};
    snprintf(query.session, sizeof query.session, "%s", id ? id : "");
    Search search = {.denials = denials, .project = id ? NULL : project};
    AuditVisitor visitor = {.visit = visit, .context = &search};
    AUTO_JSON *answer = evidence_query(&(Evidence){0}, &query, visitor, error);
    if (!answer)
        return false;
    if (search.ambiguous)
        return error_set(error, "more than one session's ID starts with %s; give more of it", id);
    if (denials->session)
        return true;
    if (id)
        return error_set(error, "you have no session %s; see: sandvault audit log --event session.start", id);
    return error_set(error, "this project has had no session yet; run one, or give an ID");
}

void denials_free(Denials *denials) {
    memory_release(&denials->session);
    memory_release(&denials->project);
    json_decref(TAKE(denials->records));
}
