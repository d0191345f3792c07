#include "helper/supervisor/rate.h"

#include "lib/base/clock.h"

enum { MINUTE_MS = 60000 };

bool rate_admit(Rate *rate, int limit) {
    if (clock_now_ms() >= rate->minute_end)
        *rate = (Rate){.minute_end = clock_now_ms() + MINUTE_MS};
    if (rate->count == limit)
        return false;
    rate->count++;
    return true;
}
