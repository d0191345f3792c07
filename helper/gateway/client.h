// A connection from inside the session, with what has been read from it and not yet used.
#pragma once

#include <sys/types.h>

#include "helper/gateway/http.h"

enum { PEER_HEAD_MS = 10000, PEER_IDLE_MS = 120000 };

typedef struct {
    int fd;
    Buffer pending;
} Peer;

// A request's body, whichever way it is framed.
typedef struct {
    Peer *peer;
    bool chunked, in_chunk;
    uint64_t left; // of the body, or of this chunk
} RequestBody;

// Reads some more. False at the end, or with ETIMEDOUT at the deadline.
bool peer_fill(Peer *peer, int64_t deadline);
// Takes a head, of which a byte is pending, off the input.
bool peer_read_head(Peer *peer, HttpHead *head, Error *error);
bool peer_send_text(Peer *peer, const char *text);
// The last words on a connection: a reply whose status is the error's code, as text or as a model API's JSON error.
void peer_refuse(Peer *peer, const Error *error, bool as_json);
// The same with any body.
void peer_conclude(Peer *peer, const char *status, const char *headers, const char *body);

RequestBody request_body_start(Peer *peer, const HttpHead *head);
// The number of bytes put in `bytes`: 0 at the body's end, and -1 if it is malformed or has stalled.
ssize_t request_body_read(RequestBody *body, char *bytes, size_t capacity);
