#include "cli/audit/filter.h"

#include <string.h>

#include "cli/fs/caller.h"
#include "cli/policy/current.h"
#include "lib/base/date.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

const Option filter_options[] = {
    {"session", 0, "ID", "only this session; the start of an ID is enough"},
    {"project", 0, "DIR", "only this project, by its path or its folder's name"},
    {"user", 0, "NAME", "only this user"},
    {"since", 0, "TIME", "from this time on: 2h, 7d, 2030-01-31 or 2030-01-31T09:00:00Z"},
    {"until", 0, "TIME", "up to this time"},
    {0},
};

static bool parse_time(const char *text, bool is_end, char time[AUDIT_TIME_SIZE], Error *error) {
    uint64_t ago = 0;
    int64_t milliseconds = 0;
    // 2030 and 20300131 are not meant as so many seconds ago.
    size_t digits = strspn(text, "0123456789");
    bool looks_like_date = !text[digits] && (digits == 4 || digits == 8) && text_starts_with(text, "20");
    if (!looks_like_date && units_parse_duration(text, &ago, error))
        milliseconds = audit_time_now() - (int64_t)ago;
    else if (!date_parse(text, is_end, &milliseconds))
        return error_set(error, "'%s' is not a time; write it like 2h, 7d, 2030-01-31 or 2030-01-31T09:00:00Z", text);
    audit_time_format(milliseconds, time);
    return true;
}

// "network" stands for network.allowed and network.denied.
static bool add_events(const char *typed, uint64_t *events, Error *error) {
    AUTO_LIST StringList known = {0};
    uint64_t found = 0;
    for (AuditEvent event = 0; event < AUDIT_EVENT_COUNT; event++) {
        const char *name = audit_event_name(event);
        size_t length = strlen(typed);
        if (strncasecmp(name, typed, length) == 0 && (!name[length] || name[length] == '.'))
            found |= AUDIT_BIT(event);
        list_add(&known, name);
    }
    *events |= found;
    if (found)
        return true;
    const char *nearest = text_nearest(typed, &known);
    if (nearest)
        return error_set(error, "unknown event '%s'; did you mean '%s'?", typed, nearest);
    AUTO_FREE char *all = list_join(&known, ", ");
    return error_set(error, "unknown event '%s'; the events are %s", typed, all);
}

// An absolute path, or a folder's bare name. "." is the current project, from any of its folders.
static char *name_project(const Arguments *arguments, const char *typed) {
    if (strcmp(typed, ".") == 0) {
        AUTO_CURRENT_POLICY CurrentPolicy current = {0};
        bool is_found = current_policy_find(arguments, &current, &(Error){0});
        if (is_found && current.project)
            return string_copy(current.project);
    }
    bool is_only_dots = typed[strspn(typed, ".")] == '\0';
    if (is_only_dots || strpbrk(typed, "/~"))
        return caller_resolve(typed);
    return string_copy(typed);
}

bool filter_from_arguments(const Arguments *arguments, Filter *filter, Error *error) {
    *filter = (Filter){.query = {.selection = SELECT_MATCHES, .uid = AUDIT_NO_USER}};
    const char *session = arguments_value(arguments, "session");
    const char *project = arguments_value(arguments, "project");
    const char *since = arguments_value(arguments, "since");
    const char *until = arguments_value(arguments, "until");
    const char *user = arguments_value(arguments, "user");
    if (session && (!session[0] || !audit_session_is_valid(session)))
        return error_set(error, "'%s' is not a session's ID; see: sandvault audit log --event session.start", session);
    snprintf(filter->query.session, sizeof filter->query.session, "%s", session ? session : "");
    filter->project = project ? name_project(arguments, project) : NULL;
    filter->user = user ? string_copy(user) : NULL;
    AUTO_LIST StringList given = {0};
    AUTO_LIST StringList events = {0};
    arguments_values(arguments, "event", &given);
    for (size_t i = 0; i < given.count; i++)
        list_split(&events, given.items[i], ',');
    for (size_t i = 0; i < events.count; i++)
        if (!add_events(events.items[i], &filter->query.events, error))
            return false;
    if (since) {
        if (!parse_time(since, false, filter->query.since, error))
            return false;
    }
    if (until)
        return parse_time(until, true, filter->query.until, error);
    return true;
}

json_t *filter_take(const Filter *filter, const char *line, size_t size) {
    AUTO_JSON *record = json_loadb(line, size, JSON_REJECT_DUPLICATES, NULL);
    const char *project = json_text_at(record, "project");
    if (filter->user && strcmp(filter->user, json_text_at(record, "user")) != 0)
        return NULL;
    if (filter->project && strcmp(filter->project, filter->project[0] == '/' ? project : path_name(project)) != 0)
        return NULL;
    return TAKE(record);
}

void filter_free(Filter *filter) {
    audit_query_free(&filter->query);
    memory_release(&filter->project);
    memory_release(&filter->user);
}
