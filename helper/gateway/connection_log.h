// One connection to a host, or one brokered request: counted while it lasts, and reported once.
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "helper/gateway/target.h"

typedef struct Visit {
    LIST_ENTRY(Visit) link;
    Endpoint endpoint;
    const char *secret, *method, *path; // NULL unless brokered
    _Atomic uint64_t sent, received, status, tokens;
} Visit;

// The visit must stay where it is until it ends.
void visit_begin(Visit *visit);
void visit_end(Visit *visit);
// Reports the visits still under way. After this any thread that begins or ends one waits for good.
void visit_end_all(void);
