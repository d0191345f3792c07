#include "helper/gateway/deadline.h"

#include <poll.h>
#include <unistd.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/units.h"

// How closely the other thread's sending is followed, as a part of the deadline.
enum { LOOKS_PER_DEADLINE = 20, BLOCK_BYTES = 64 << 10 };

int64_t deadline_length_ms(void) {
    return (int64_t)gateway_settings.policy.workflow.http.number;
}

void deadline_report(const Endpoint *endpoint) {
    AUTO_FREE char *length = units_format_duration((uint64_t)deadline_length_ms());
    AUTO_FREE char *reason =
        string_format("a request to %s was cut off at its deadline of %s (workflow.http)", endpoint->host, length);
    channel_report_denial(&(Denial){endpoint}, reason);
}

PumpState deadline_pass_back(Uplink *uplink) {
    char block[BLOCK_BYTES];
    int64_t length = deadline_length_ms(), asked = clock_now_ms(), heard = 0;
    uint64_t sent = 0;
    for (int64_t now = asked; now < asked + length;) {
        bool ready = descriptor_wait(uplink->fd, POLLIN, now + length / LOOKS_PER_DEADLINE + 1);
        now = clock_now_ms();
        uint64_t sent_by_now = uplink->visit.sent;
        asked = sent_by_now != sent ? now : asked;
        sent = sent_by_now;
        if (!ready)
            continue;
        ssize_t count = read(uplink->fd, block, sizeof block);
        if (count <= 0)
            return count == 0 ? PUMP_END : PUMP_READ_FAILED;
        heard = now;
        uplink->visit.received += (uint64_t)count;
        if (!descriptor_write_all(uplink->peer->fd, block, (size_t)count))
            return PUMP_WRITE_FAILED;
    }
    // Else the reply came long ago, and the connection was only being kept for another request.
    if (sent && (heard < asked || heard > asked + length / 2))
        deadline_report(&uplink->visit.endpoint);
    return PUMP_READ_FAILED;
}
