#include "helper/gateway/websocket_frames.h"

// The bits of a header's first byte, and then of its second.
enum { FINAL = 0x80, EXTENSIONS = 0x70, CONTROL = 0x08 };
enum { MASKED = 0x80, SHORT_LENGTH = 0x7f };
// These short lengths say that the real one follows.
enum { LENGTH_IN_2_BYTES = 126, LENGTH_IN_8_BYTES = 127 };
enum { MIN_HEADER_BYTES = 2 };

static size_t header_size(const FrameStream *stream) {
    if (stream->header_length < MIN_HEADER_BYTES)
        return MIN_HEADER_BYTES;
    unsigned length = stream->header[1] & SHORT_LENGTH;
    if (length == LENGTH_IN_8_BYTES)
        return MIN_HEADER_BYTES + 8;
    return length == LENGTH_IN_2_BYTES ? MIN_HEADER_BYTES + 2 : MIN_HEADER_BYTES;
}

// The header is whole.
static bool begin_payload(FrameStream *stream, Buffer *clean) {
    if (stream->header[0] & EXTENSIONS || stream->header[1] & MASKED)
        return false;
    stream->left = stream->header_length == MIN_HEADER_BYTES ? stream->header[1] : 0;
    for (size_t i = MIN_HEADER_BYTES; i < stream->header_length; i++)
        stream->left = stream->left << 8 | stream->header[i];
    buffer_append(clean, stream->header, stream->header_length);
    stream->is_in_payload = true;
    return true;
}

// Returns how many of the bytes are the payload's.
static size_t take_payload(FrameStream *stream, const char *bytes, size_t size, Buffer *clean) {
    size_t count = size < stream->left ? size : (size_t)stream->left;
    stream->left -= count;
    bool ends_frame = stream->left == 0;
    scrubber_feed(stream->scrubber, bytes, count, ends_frame, clean);
    if (!(stream->header[0] & CONTROL))
        stream->read_message(bytes, count, ends_frame && stream->header[0] & FINAL, stream->context);
    if (ends_frame) {
        stream->is_in_payload = false;
        stream->header_length = 0;
    }
    return count;
}

bool frame_stream_feed(FrameStream *stream, const char *bytes, size_t size, Buffer *clean) {
    size_t at = 0;
    while (at < size) {
        if (!stream->is_in_payload) {
            stream->header[stream->header_length++] = (unsigned char)bytes[at++];
            if (stream->header_length < header_size(stream))
                continue;
            if (!begin_payload(stream, clean))
                return false;
        }
        at += take_payload(stream, bytes + at, size - at, clean);
    }
    return true;
}
