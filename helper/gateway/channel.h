// The gateway's messages to its supervisor, and the answers to them. Any thread may call these.
#pragma once

#include "helper/gateway/target.h"
#include "lib/proto/gateway_protocol.h"
#include "lib/proto/wire.h"

typedef struct {
    bool yes;
    uint64_t lasts_ms; // how long a yes holds
    char reason[1024]; // for a no
    char *text;        // the value that was asked for, which the asker frees, or NULL
    int fd;            // the socket that was asked for, or -1
} ChannelAnswer;

typedef struct {
    const Endpoint *endpoint;
    const char *address, *secret, *method, *path; // each may be NULL
    bool quiet;                                   // for the log, but not for the person
} Denial;

// Ends the gateway if the message cannot be sent.
void channel_send(const Message *message);
// Answers GATEWAY_START or GATEWAY_PUBLISH. `failure` is NULL for success.
void channel_reply(const Error *failure);
void channel_report_denial(const Denial *denial, const char *reason);

// Each waits for its answer. The main thread delivers those, so it must not ask.
// The first puts the question's number last in `message`.
ChannelAnswer channel_ask(Message *message);
ChannelAnswer channel_ask_host(const Endpoint *endpoint);
ChannelAnswer channel_ask_text(const char *text);
// A renewable secret's value. `stale` is the one that has expired or been refused, or "" at the first use.
ChannelAnswer channel_ask_value(const char *name, const char *stale, bool was_refused);
// Whether the client at this port of 127.0.0.1 is a process of the session.
bool channel_ask_client(uint16_t port);
// An unconnected TCP socket of the session's network, or -1.
int channel_ask_socket(bool ipv6);
// Hands a GATEWAY_ANSWER to the thread that waits for it.
bool channel_take_answer(Message *message, Error *error);
