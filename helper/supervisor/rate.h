// A limit on how often something may happen in a minute. Start one as `static Rate rate`.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t minute_end;
    int count; // in that minute
} Rate;

// Counts one more, unless the minute has had `limit` already.
bool rate_admit(Rate *rate, int limit);
