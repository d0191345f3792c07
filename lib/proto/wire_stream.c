#include "lib/proto/wire_stream.h"

bool wire_take_frame(Buffer *input, size_t limit, Message *message) {
    Message view = {.body = *input};
    uint64_t header = wire_get_number(&view, UINT64_MAX), length = header >> 32;
    if (view.malformed)
        return false;
    message->type = header >> 16 & 0xffff;
    message->malformed = (header & 0xffff) != WIRE_VERSION || length > limit;
    if (message->malformed)
        return true;
    if (input->length - view.position < length)
        return false;
    buffer_append(&message->body, input->data + view.position, length);
    buffer_consume(input, view.position + length);
    return true;
}

void wire_append_frame(Buffer *output, const Message *message) {
    Message view = {.body = *output};
    wire_put_number(&view, (uint64_t)message->body.length << 32 | message->type << 16 | WIRE_VERSION);
    *output = view.body;
    buffer_append(output, message->body.data, message->body.length);
}
