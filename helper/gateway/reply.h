// A server's reply to a brokered request, on its way to the peer: scrubbed, counted, and framed afresh.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/connection_log.h"
#include "helper/gateway/credential.h"
#include "helper/gateway/scrub.h"
#include "helper/gateway/usage.h"

typedef struct {
    Peer *peer;
    const HttpHead *request;
    BrokeredSecret *brokered;
    Visit *visit;
    Scrubber scrubber;
    TokenUsage usage;
    Buffer head;
    bool begun, chunked, is_stream, abandoned; // `abandoned`: by the peer
} BrokerReply;

// The first four fields are set.
void broker_reply_start(BrokerReply *reply);
// Each takes what libcurl hands over, and returns false if the transfer should stop.
bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size);
bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size);
// Settles the token count. Then, if the reply is `whole`, tells the peer that it has ended.
void broker_reply_finish(BrokerReply *reply, bool whole);
