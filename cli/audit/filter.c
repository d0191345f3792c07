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

// What may follow the minutes: seconds, a fraction and a zone.
static bool parse_clock_rest(const char *rest, int64_t *milliseconds) {
    struct tm seconds = {0}, zone = {0};
    if (rest[0] == ':' && !(rest = strptime(rest, ":%S", &seconds)))
        return false;
    *milliseconds += seconds.tm_sec * 1000;
    if (rest[0] == '.')
        for (int scale = 100; isdigit((unsigned char)*++rest); scale /= 10)
            *milliseconds += (*rest - '0') * scale;
    if (!rest[0] || strcasecmp(rest, "Z") == 0)
        return true;
    const char *form = strchr(rest, ':') ? "%H:%M" : strlen(rest) == strlen("+0100") ? "%H%M" : "%H";
    const char *end = rest[0] == '+' || rest[0] == '-' ? strptime(rest + 1, form, &zone) : NULL;
    *milliseconds -= (rest[0] == '-' ? -1 : 1) * (int64_t)(zone.tm_hour * 60 + zone.tm_min) * 60 * 1000;
    return end && !*end;
}

bool filter_parse_date(const char *text, bool is_end, int64_t *milliseconds) {
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    bool has_clock = rest && rest[0];
    if (has_clock)
        rest = strchr("Tt ", rest[0]) ? strptime(rest + 1, "%H:%M", &parts) : NULL;
    int day = parts.tm_mday;
    *milliseconds = (int64_t)timegm(&parts) * 1000 + (is_end && !has_clock ? DAY_MS : 0);
    // timegm turns 30 February into March.
    return rest && parts.tm_mday == day && parse_clock_rest(rest, milliseconds) && *milliseconds >= 0 &&
           parts.tm_year + 1900 < 9999;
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
    AUTO_FREE char *all = list_join(&known, ", ");
    return nearest ? error_set(error, "unknown event '%s'; did you mean '%s'?", typed, nearest)
                   : error_set(error, "unknown event '%s'; the events are %s", typed, all);
}

// "." is the project here, from any of its folders.
static char *name_project(const Arguments *arguments, const char *typed) {
    AUTO_CURRENT_POLICY CurrentPolicy here = {0};
    if (strcmp(typed, ".") == 0 && current_policy_find(arguments, &here, &(Error){0}) && here.project)
        return string_copy(here.project);
    return strpbrk(typed, "/~") || !typed[strspn(typed, ".")] ? caller_resolve(typed) : string_copy(typed);
}

bool filter_from_arguments(const Arguments *arguments, Filter *filter, Error *error) {
    *filter = (Filter){.query = {.selection = SELECT_MATCHES, .uid = AUDIT_NO_USER}};
    const char *session = arguments_value(arguments, "session"), *project = arguments_value(arguments, "project");
    const char *since = arguments_value(arguments, "since"), *until = arguments_value(arguments, "until");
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
    return (!since || parse_time(since, false, filter->query.since, error)) &&
           (!until || parse_time(until, true, filter->query.until, error));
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
