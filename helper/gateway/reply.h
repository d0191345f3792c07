// A server's reply to a brokered request, on its way to the client: scrubbed of the secret, counted, and framed afresh.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/scrub.h"
#include "helper/gateway/usage.h"

typedef struct {
    Client *client;
    const HttpHead *request;
    BrokeredSecret *brokered;
    ConnectionLog *log;
    Scrubber scrubber;
    TokenUsage usage;
    Buffer head;    // for the client, held until the server's is whole
    bool has_begun; // the head has been sent, so it is too late for a refusal
    bool chunked;
    bool is_event_stream;
    bool client_has_gone;
} BrokerReply;

// The caller sets the first four fields, and zeroes the rest.
void broker_reply_start(BrokerReply *reply);
// Each takes what libcurl hands over, and returns false if the transfer should stop.
bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size);
bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size);
// Settles the count of tokens. Then, if the reply `is_whole`, tells the client that it has ended.
void broker_reply_finish(BrokerReply *reply, bool is_whole);
