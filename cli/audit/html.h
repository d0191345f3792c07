// Writes HTML in which whatever came from a record stays text.
#pragma once

#include <stdio.h>

#include "lib/base/error.h"

// As printf, but the format is markup and each argument is escaped, for an element or a quoted attribute.
// It knows %s, %lld, %.2f and %%.
PRINTF_LIKE(2) void html_print(FILE *page, const char *markup, ...);
// With separators between the thousands.
void html_print_count(FILE *page, long long count);
// A record's time, to the second.
void html_print_time(FILE *page, const char *time);
