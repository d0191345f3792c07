// Reads a request's body from the client, whether it has a length or comes in chunks.
#pragma once

#include <sys/types.h>

#include "helper/gateway/client.h"

typedef struct {
    Client *client;
    bool expects_chunk; // it is chunked, and the last chunk has not come
    bool in_chunk;      // a chunk has begun, so a line end must come before the next
    uint64_t left;      // bytes of the body, or of this chunk
} RequestBody;

RequestBody request_body_start(Client *client, const HttpHead *head);
// The number of bytes put in `bytes`: 0 at the body's end, and -1 if it is malformed or has stalled.
ssize_t request_body_read(RequestBody *body, char *bytes, size_t capacity);
// Reads and drops what is left of it. False if it is malformed or has stalled.
bool request_body_skip(RequestBody *body);
