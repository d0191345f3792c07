#include "helper/gateway/deadline.h"

#include <poll.h>
#include <sys/param.h>
#include <unistd.h>

#include "helper/gateway/channel.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/slots.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/units.h"

enum {
    CHECKS_PER_DEADLINE = 20, // how often the reply thread looks at whether the client's thread has sent more
    BLOCK_BYTES = 64 << 10,
};

int64_t deadline_length_ms(void) {
    return (int64_t)gateway_settings.policy.workflow.http.number;
}

void deadline_report(const Endpoint *endpoint) {
    AUTO_FREE char *length = units_format_duration((uint64_t)deadline_length_ms());
    AUTO_FREE char *reason =
        string_format("a request to %s was cut off at its deadline of %s (workflow.http)", endpoint->host, length);
    channel_report_denial(&(Denial){.endpoint = endpoint}, reason);
}

PumpState deadline_pass_replies(ServerSide *server) {
    char block[BLOCK_BYTES];
    int64_t length = deadline_length_ms();
    int64_t now = clock_now_ms();
    int64_t last_sent_at = now;
    int64_t last_received_at = 0;
    uint64_t bytes_sent = 0;
    while (now < last_sent_at + length) {
        int64_t wait_ms = MIN(length / CHECKS_PER_DEADLINE + 1, SLOTS_SILENCE_MS);
        bool is_readable = descriptor_wait(server->fd, POLLIN, now + wait_ms);
        now = clock_now_ms();
        uint64_t sent_by_now = server->log.sent;
        if (sent_by_now != bytes_sent)
            last_sent_at = now;
        bytes_sent = sent_by_now;
        bool is_silent = !is_readable && now >= MAX(last_sent_at, last_received_at) + SLOTS_SILENCE_MS;
        if (is_silent && slots_is_abandoned(server->client))
            return PUMP_SILENT;
        if (!is_readable)
            continue;
        ssize_t count = read(server->fd, block, sizeof block);
        if (count <= 0)
            return count == 0 ? PUMP_END : PUMP_READ_FAILED;
        last_received_at = now;
        server->log.received += (uint64_t)count;
        if (!descriptor_write_all(server->client->fd, block, (size_t)count))
            return PUMP_WRITE_FAILED;
    }
    // If the reply came long ago, the connection was only being kept for another request, and closing it is no denial.
    bool is_unanswered = last_received_at < last_sent_at;
    bool was_still_answering = last_received_at > last_sent_at + length / 2;
    if (bytes_sent > 0 && (is_unanswered || was_still_answering))
        deadline_report(&server->log.endpoint);
    return PUMP_READ_FAILED;
}
