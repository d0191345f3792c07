#include "lib/base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "lib/base/memory.h"

typedef struct {
    const char *name;
    uint64_t scale;
} Unit;

static const Unit durations[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
static const Unit sizes[] = {{"T", 1ULL << 40}, {"G", 1ULL << 30}, {"M", 1ULL << 20}, {"K", 1ULL << 10}, {"B", 1}};

// Not strtod, which takes signs, exponents, "inf" and the locale's decimal mark.
static bool take_decimal(const char **text, double *number) {
    const char *at = *text;
    if (!isdigit((unsigned char)*at))
        return false;
    double digits = 0, divisor = 1;
    for (; isdigit((unsigned char)*at); at++)
        digits = digits * 10 + (*at - '0');
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        for (at++; isdigit((unsigned char)*at); at++) {
            digits = digits * 10 + (*at - '0');
            divisor *= 10;
        }
    }
    *number = digits / divisor;
    *text = at + strspn(at, " ");
    return true;
}

static uint64_t find_scale(const Unit *units, size_t count, const char *name, size_t length) {
    for (size_t i = 0; i < count; i++)
        if (strlen(units[i].name) == length && strncasecmp(units[i].name, name, length) == 0)
            return units[i].scale;
    return 0;
}

bool units_parse_duration(const char *text, uint64_t *milliseconds, Error *error) {
    double total = 0, number = 0;
    const char *at = text;
    bool valid = true;
    while (valid && *at) {
        bool first = at == text;
        valid = take_decimal(&at, &number);
        size_t length = strcspn(at, " 0123456789");
        uint64_t scale = first && !*at ? 1000 : find_scale(durations, COUNT_OF(durations), at, length);
        valid = valid && scale;
        total += number * (double)scale;
        at += length + strspn(at + length, " ");
    }
    if (!valid || !(total >= 1 && total <= 3650 * 86400000.0))
        return error_set(error, "'%s' is not a time from 1ms to 3650d; write it like 30s, 10m or 2h", text);
    *milliseconds = (uint64_t)(total + 0.25);
    return true;
}

bool units_parse_size(const char *text, uint64_t *bytes, Error *error) {
    double number = 0;
    const char *at = text;
    bool valid = take_decimal(&at, &number);
    uint64_t scale = *at ? find_scale(sizes, COUNT_OF(sizes), at, 1) : 1;
    if (*at && at[1])
        valid = valid && scale > 1 && (strcasecmp(at + 1, "B") == 0 || strcasecmp(at + 1, "iB") == 0);
    double total = number * (double)scale;
    if (!valid || !(total >= 1 && total <= (double)(1ULL << 50)))
        return error_set(error, "'%s' is not a size from 1 byte to 1024T; write it like 64K, 512M or 2G", text);
    *bytes = (uint64_t)total;
    return true;
}

bool units_parse_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count, Error *error) {
    uint64_t value = 0;
    bool valid = *text != '\0';
    for (const char *at = text; valid && *at; at++)
        valid = isdigit((unsigned char)*at) && !__builtin_mul_overflow(value, 10, &value) &&
                !__builtin_add_overflow(value, *at - '0', &value);
    if (!valid || value < minimum || value > maximum)
        return error_set(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, minimum, maximum);
    *count = value;
    return true;
}

static char *format_scaled(const Unit *units, size_t count, uint64_t value) {
    const Unit *unit = units;
    while (unit < units + count - 1 && value < unit->scale)
        unit++;
    uint64_t tenths = (uint64_t)((double)value * 10 / (double)unit->scale + 0.5);
    return tenths % 10 ? string_format("%" PRIu64 ".%" PRIu64 "%s", tenths / 10, tenths % 10, unit->name)
                       : string_format("%" PRIu64 "%s", tenths / 10, unit->name);
}

char *units_format_duration(uint64_t milliseconds) {
    return format_scaled(durations, COUNT_OF(durations), milliseconds);
}

char *units_format_size(uint64_t bytes) {
    return format_scaled(sizes, COUNT_OF(sizes), bytes);
}

char *units_format_time(time_t when) {
    struct tm parts = {0};
    char text[64] = "";
    if (gmtime_r(&when, &parts))
        strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return string_copy(text);
}
