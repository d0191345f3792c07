#include "lib/base/date.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { DAY_MS = 24 * 60 * 60 * 1000 };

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

bool date_parse(const char *text, bool is_end, int64_t *milliseconds) {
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
