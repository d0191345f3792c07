// A server's reply to a judged request, on its way to the client: scrubbed of secrets, counted, and framed afresh.
#pragma once

#include "helper/gateway/connection_log.h"
#include "helper/gateway/fetch.h"
#include "helper/gateway/scrub.h"
#include "helper/gateway/usage.h"

typedef struct {
    Fetch *fetch;
    ConnectionLog *log;
    bool may_repeat; // the request may be sent again

    bool is_verbatim; // no secret is in play, or the host is AWS, so the body keeps its length and its encoding
    bool is_repeated; // the reply is dropped, since the server refused a secret that has been renewed since
    unsigned status;
    Buffer head;    // for the client, held until the server's is whole
    bool has_begun; // the head has been sent, so it is too late for a refusal
    bool has_length, is_chunked_by_server, is_upgrade, is_event_stream; // by the server's head
    uint64_t length;
    bool chunked;
    bool client_has_gone;
    Scrubber scrubber;
    Buffer unsent; // the body that waits for more
    Buffer held;   // the body, while the request's editor waits for all of it
    TokenUsage usage;
    uint64_t tokens; // of `usage`, that have been charged
} BrokerReply;

// The caller sets the first three fields, and zeroes the rest.
void broker_reply_start(BrokerReply *reply);
// Each takes what the server has sent, and returns false if the transfer should stop. With `more_follows`, the body may
// wait for the next call, or for broker_reply_flush.
bool broker_reply_take_header(BrokerReply *reply, const char *line, size_t size);
bool broker_reply_take_body(BrokerReply *reply, const char *bytes, size_t size, bool more_follows);
void broker_reply_flush(BrokerReply *reply);
// Charges the secrets with the tokens that these bytes report. After `ends_message` a new count begins.
void broker_reply_count_tokens(BrokerReply *reply, const char *bytes, size_t size, bool ends_message);
// Adds the values of the host's secrets to a scrubber. With `keeps_length` they become stars, and else placeholders.
void broker_reply_list_secrets(const Fetch *fetch, Scrubber *scrubber, bool keeps_length);
// Settles the count of tokens. Then, if the reply `is_whole`, tells the client that it has ended.
void broker_reply_finish(BrokerReply *reply, bool is_whole);
