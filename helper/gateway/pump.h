// Moves bytes from one blocking socket to another.
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#define PUMP_ALL UINT64_MAX

typedef enum { PUMP_GOING, PUMP_END, PUMP_SILENT, PUMP_READ_FAILED, PUMP_WRITE_FAILED } PumpState;

typedef struct {
    int from, to;
    uint64_t left;           // bytes still to move, or PUMP_ALL
    _Atomic uint64_t *moved; // a count to add to, which other threads read
} Pump;

// Runs until `left` is 0, which leaves PUMP_GOING, or until a socket ends or fails. If `from` has a time limit
// on reading, meeting it gives PUMP_SILENT, and the pump can be run again.
PumpState pump_run(Pump *pump);
// The platform's faster way for a large transfer. It may stop at any point with PUMP_GOING.
PumpState pump_bulk(Pump *pump);
// Tunes a listener whose connections never leave the host.
void pump_tune_listener(int fd);
