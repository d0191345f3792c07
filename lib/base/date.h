// Reading a date, as milliseconds since 1970. The root helper never links this.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// "2030-01-31" or RFC 3339, in UTC unless it says otherwise. As the end of a range, a date takes in its whole day.
bool date_parse(const char *text, bool is_end, int64_t *milliseconds);
