// Quantities as people write them.
#pragma once

#include <stdint.h>
#include <time.h>

#include "lib/base/error.h"

// "500ms", "30s", "1.5m", "2h", "7d" or "1h30m"; a bare number is seconds. Above zero, and at most ten years.
bool units_parse_duration(const char *text, uint64_t *milliseconds, Error *error);
// "512", "64K", "1.5G", "2GiB" or "2gb"; all are binary. Above zero, and at most 1024T.
bool units_parse_size(const char *text, uint64_t *bytes, Error *error);
// Decimal digits alone.
bool units_parse_count(const char *text, uint64_t minimum, uint64_t maximum, uint64_t *count, Error *error);

// Short forms, rounded to one decimal, that the parsers read back.
char *units_format_duration(uint64_t milliseconds);
char *units_format_size(uint64_t bytes);
// RFC 3339, in UTC.
char *units_format_time(time_t when);
