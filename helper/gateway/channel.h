// The gateway's line to its supervisor. Any thread may call these.
#pragma once

#include "helper/gateway/target.h"
#include "lib/proto/gateway_protocol.h"
#include "lib/proto/wire.h"

typedef struct {
    bool yes;
    uint64_t lasts_ms;
    char reason[256];
    int fd;
} ChannelAnswer;

typedef struct {
    const Endpoint *endpoint;
    const char *address, *secret, *method, *path; // each may be NULL
    bool quiet;                                   // for the log, but not for the person
} Denial;

void channel_send(const Message *message);
void channel_reply(const Error *failure);
void channel_report_denial(const Denial *denial, const char *reason);

// Each waits for its answer, so the main thread must not ask.
ChannelAnswer channel_ask_host(const Endpoint *endpoint);
ChannelAnswer channel_ask_text(const char *text);
// An unconnected TCP socket of the session's network, or -1.
int channel_ask_socket(bool ipv6);
// Hands a GATEWAY_ANSWER to the thread that waits for it.
bool channel_take_answer(Message *message, Error *error);
