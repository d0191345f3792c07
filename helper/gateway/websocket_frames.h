// The frames that a WebSocket's server sends (RFC 6455), scrubbed of secrets. Nothing here does input or output.
#pragma once

#include "helper/gateway/scrub.h"

enum { FRAME_MAX_HEADER_BYTES = 10 };

// Gets each piece of a message as the server sent it.
typedef void MessageReader(const char *bytes, size_t size, bool ends_message, void *context);

// The caller sets the first three fields, and zeroes the rest.
typedef struct {
    Scrubber *scrubber; // it must keep lengths
    MessageReader *read_message;
    void *context;
    unsigned char header[FRAME_MAX_HEADER_BYTES]; // of the frame that is under way
    size_t header_length;
    bool is_in_payload;
    uint64_t left; // of the payload
} FrameStream;

// Appends to `clean`. Nothing of a whole frame is held back. False for a frame that is masked or uses an extension,
// since that could not be scrubbed.
bool frame_stream_feed(FrameStream *stream, const char *bytes, size_t size, Buffer *clean);
