// Moves bytes from one descriptor to another in lib/base/loop.h's loop, reading no faster than it can write.
#pragma once

#include "lib/base/buffer.h"

// Fill the first group of fields, and leave the rest zero.
typedef struct Pump Pump;
struct Pump {
    int from, to;                              // neither is closed here
    bool can_splice;                           // both are pipes, and no filter needs to see the bytes
    void (*filter)(Pump *pump, Buffer *bytes); // optional; may change the bytes
    void (*on_end)(Pump *pump);                // the source has ended, or the destination takes no more
    void *context;                             // for those two

    bool running;
    bool write_may_block;
    Buffer pending; // read, and not yet written
    int failure;    // the errno of a failed write
};

void pump_start(Pump *pump);
void pump_stop(Pump *pump);
// Stops, and moves what can be read without waiting, however long the writing takes.
void pump_drain(Pump *pump);

// The platform's part: moves bytes between pipes without copying or waiting. EINVAL where that cannot be done.
long pump_splice(int from, int to);
