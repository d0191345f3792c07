#include "lib/proto/wire_stream.h"

bool wire_take_frame(Buffer *input, size_t limit, Message *message) {
    if (input->length < WIRE_HEADER_SIZE)
        return false;
    FrameHeader header = wire_decode_header(input->data);
    message->type = header.type;
    message->malformed = header.version != WIRE_VERSION || header.fd_count != 0 || header.length > limit;
    if (message->malformed)
        return true;
    if (input->length - WIRE_HEADER_SIZE < header.length)
        return false;
    buffer_append(&message->body, input->data + WIRE_HEADER_SIZE, header.length);
    buffer_consume(input, WIRE_HEADER_SIZE + header.length);
    return true;
}
