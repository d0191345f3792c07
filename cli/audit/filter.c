#include "cli/audit/filter.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "cli/fs/caller.h"
#include "cli/policy/current.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { DAY_MS = 24 * 60 * 60 * 1000 };

const Option filter_options[] = {
    {"session", 0, "ID", "only this session; the start of an ID is enough"},
    {"project", 0, "DIR", "only this project, by its path or its folder's name"},
    {"user", 0, "NAME", "only this user"},
    {"since", 0, "TIME", "from this time on: 2h, 7d, 2030-01-31 or 2030-01-31T09:00:00Z"},
    {"until", 0, "TIME", "up to this time"},
    {0},
};

// Nothing, "Z", or an offset such as +01:00, +0100 or +01.
static bool apply_zone(const char *zone, int64_t *milliseconds) {
    if (!zone[0] || strcasecmp(zone, "Z") == 0)
        return true;
    if (zone[0] != '+' && zone[0] != '-')
        return false;
    const char *form = "%H";
    if (strchr(zone, ':'))
        form = "%H:%M";
    else if (strlen(zone) == strlen("+0100"))
        form = "%H%M";
    struct tm parts = {0};
    const char *end = strptime(zone + 1, form, &parts);
    if (!end || *end)
        return false;
    int64_t offset = (int64_t)(parts.tm_hour * 60 + parts.tm_min) * 60 * 1000;
    *milliseconds += zone[0] == '-' ? offset : -offset;
    return true;
}

// What may follow the minutes: seconds, a fraction and a zone.
static bool parse_clock_rest(const char *rest, int64_t *milliseconds) {
    if (rest[0] == ':') {
        struct tm parts = {0};
        rest = strptime(rest, ":%S", &parts);
        if (!rest)
            return false;
        *milliseconds += parts.tm_sec * 1000;
    }
    if (rest[0] == '.') {
        rest++;
        for (int scale = 100; isdigit((unsigned char)*rest); rest++) {
            *milliseconds += (*rest - '0') * scale;
            scale /= 10;
        }
    }
    return apply_zone(rest, milliseconds);
}

bool filter_parse_date(const char *text, bool is_end, int64_t *milliseconds) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    if (!rest)
        return false;
    bool has_clock = rest[0] != '\0';
    if (has_clock) {
        if (!strchr("Tt ", rest[0]))
            return false;
        rest = strptime(rest + 1, "%H:%M", &parts);
        if (!rest)
            return false;
    }
    int day = parts.tm_mday;
    *milliseconds = (int64_t)timegm(&parts) * 1000;
    // timegm turns 30 February into a day in March.
    if (parts.tm_mday != day)
        return false;
    if (is_end && !has_clock)
        *milliseconds += DAY_MS;
    if (!parse_clock_rest(rest, milliseconds))
        return false;
    return *milliseconds >= 0 && parts.tm_year + 1900 < 9999;
}

static bool parse_time(const char *text, bool is_end, char time[AUDIT_TIME_SIZE], Error *error) {
    uint64_t ago = 0;
    int64_t milliseconds = 0;
    // 2030 and 20300131 are not meant as so many seconds ago.
    size_t digits = strspn(text, "0123456789");
    bool looks_like_date = !text[digits] && (digits == 4 || digits == 8) && text_starts_with(text, "20");
    if (!looks_like_date && units_parse_duration(text, &ago, error))
        milliseconds = audit_time_now() - (int64_t)ago;
    else if (!filter_parse_date(text, is_end, &milliseconds))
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
