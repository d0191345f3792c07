// The part of buffer.h for a buffer that is used as a queue. Root does not link it.
#include <string.h>

#include "lib/base/buffer.h"

void buffer_consume(Buffer *buffer, size_t size) {
    if (size == 0)
        return;
    buffer->length -= size;
    memmove(buffer->data, buffer->data + size, buffer->length);
    memory_wipe(buffer->data + buffer->length, size);
}
