// What a session may use. The supervisor fills this from the policy, whatever the CLI sent.
#pragma once

#include "lib/proto/wire.h"

typedef enum {
    LIMIT_MEMORY,    // bytes
    LIMIT_PROCESSES, // and threads, the guest included
    LIMIT_CPUS,      // thousandths of a core
    LIMIT_CPU_TIME,  // milliseconds
    LIMIT_DISK,      // bytes
    LIMIT_FILES,
    LIMIT_KINDS,
} LimitKind;

// 0 is no limit.
typedef struct {
    uint64_t max[LIMIT_KINDS];
} Limits;

void limits_put(Message *message, const Limits *limits);

static inline void limits_get(Message *message, Limits *limits) {
    for (int kind = 0; kind < LIMIT_KINDS; kind++)
        limits->max[kind] = wire_get_number(message, INT64_MAX);
}
