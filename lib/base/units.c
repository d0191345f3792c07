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

#define MAX_DURATION_MS (3650 * 86400000.0)
#define MAX_SIZE_BYTES ((double)(1ULL << 50))

// Each runs from the largest unit to the smallest.
static const Unit durations[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
static const Unit sizes[] = {{"T", 1ULL << 40}, {"G", 1ULL << 30}, {"M", 1ULL << 20}, {"K", 1ULL << 10}, {"B", 1}};

// Reads a number, and moves past it and any spaces after it. It does not use strtod, which also takes
// signs, exponents, "inf" and the locale's decimal mark.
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

// The sum of parts such as "1h" and "30m", in milliseconds. 0 if one of them is malformed.
static double sum_duration(const char *text) {
    double total = 0;
    for (const char *at = text; *at;) {
        bool is_first = at == text;
        double number = 0;
        if (!take_decimal(&at, &number))
            return 0;
        bool is_bare_number = is_first && *at == '\0';
        if (is_bare_number)
            return number * 1000;
        size_t length = strcspn(at, " 0123456789");
        uint64_t scale = find_scale(durations, COUNT_OF(durations), at, length);
        if (scale == 0)
            return 0;
        total += number * (double)scale;
        at += length + strspn(at + length, " ");
    }
    return total;
}

bool units_parse_duration(const char *text, uint64_t *milliseconds, Error *error) {
    double total = sum_duration(text);
    // Written this way round so that NaN, which hundreds of digits can give, is out of range too.
    bool is_in_range = total >= 1 && total <= MAX_DURATION_MS;
    if (!is_in_range)
        return error_set(error, "'%s' is not a time from 1ms to 3650d; write it like 30s, 10m or 2h", text);
    // A product that should be whole may fall just short of it.
    *milliseconds = (uint64_t)(total + 0.25);
    return true;
}

// The bytes in a unit such as "", "B", "K", "KB" or "KiB". 0 for any other text.
static uint64_t size_scale(const char *unit) {
    if (unit[0] == '\0')
        return 1;
    uint64_t scale = find_scale(sizes, COUNT_OF(sizes), unit, 1);
    if (unit[1] == '\0')
        return scale;
    bool ends_in_bytes = strcasecmp(unit + 1, "B") == 0 || strcasecmp(unit + 1, "iB") == 0;
    return scale > 1 && ends_in_bytes ? scale : 0;
}

bool units_parse_size(const char *text, uint64_t *bytes, Error *error) {
    const char *at = text;
    double number = 0;
    double total = 0;
    if (take_decimal(&at, &number))
        total = number * (double)size_scale(at);
    bool is_in_range = total >= 1 && total <= MAX_SIZE_BYTES;
    if (!is_in_range)
        return error_set(error, "'%s' is not a size from 1 byte to 1024T; write it like 64K, 512M or 2G", text);
    *bytes = (uint64_t)total;
    return true;
}

static bool parse_digits(const char *text, uint64_t *value) {
    *value = 0;
    for (const char *at = text; *at; at++) {
        if (!isdigit((unsigned char)*at))
            return false;
        if (__builtin_mul_overflow(*value, 10, value))
            return false;
        if (__builtin_add_overflow(*value, *at - '0', value))
            return false;
    }
    return text[0] != '\0';
}

bool units_parse_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count, Error *error) {
    uint64_t value = 0;
    bool is_number = parse_digits(text, &value);
    if (!is_number || value < minimum || value > maximum)
        return error_set(error, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, minimum, maximum);
    *count = value;
    return true;
}

static char *format_scaled(const Unit *units, size_t count, uint64_t value) {
    const Unit *unit = units;
    while (unit < units + count - 1 && value < unit->scale)
        unit++;
    uint64_t tenths = (uint64_t)((double)value * 10 / (double)unit->scale + 0.5);
    if (tenths % 10 == 0)
        return string_format("%" PRIu64 "%s", tenths / 10, unit->name);
    return string_format("%" PRIu64 ".%" PRIu64 "%s", tenths / 10, tenths % 10, unit->name);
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
