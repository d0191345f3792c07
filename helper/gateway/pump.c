#include "helper/gateway/pump.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

enum { BLOCK_BYTES = 64 << 10 };

PumpState pump_run(Pump *pump) {
    // On the heap, and not zeroed. On the stack, each new thread would take a page fault for every page of it.
    AUTO_FREE char *block = memory_resize(NULL, BLOCK_BYTES, 1);
    PumpState state = PUMP_GOING;
    while (pump->left > 0 && state == PUMP_GOING) {
        ssize_t count = read(pump->from, block, pump->left < BLOCK_BYTES ? (size_t)pump->left : BLOCK_BYTES);
        if (count < 0 && errno == EAGAIN)
            return PUMP_SILENT;
        if (count <= 0)
            return count == 0 ? PUMP_END : PUMP_READ_FAILED;
        pump->left -= (uint64_t)count;
        *pump->moved += (uint64_t)count;
        if (!descriptor_write_all(pump->to, block, (size_t)count))
            return PUMP_WRITE_FAILED;
        // A full block suggests a large transfer.
        if (count == BLOCK_BYTES)
            state = pump_bulk(pump);
    }
    return state;
}
