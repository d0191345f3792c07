#include "lib/base/buffer.h"

#include <stdlib.h>
#include <string.h>

char *buffer_reserve(Buffer *buffer, size_t size) {
    if (size >= buffer->capacity - buffer->length) {
        // Not realloc, which would leave the old bytes unwiped.
        size_t capacity = buffer->length + (size > buffer->length ? size : buffer->length) + 256;
        Buffer larger = {memory_resize(NULL, capacity < size ? (size_t)-1 : capacity, 1), buffer->length, capacity};
        memcpy(larger.data, buffer_text(buffer), buffer->length + 1);
        buffer_free(buffer);
        *buffer = larger;
    }
    return buffer->data + buffer->length;
}

void buffer_commit(Buffer *buffer, size_t size) {
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

void buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    memcpy(buffer_reserve(buffer, size), size ? bytes : "", size);
    buffer_commit(buffer, size);
}

void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_consume(Buffer *buffer, size_t size) {
    if (size == 0)
        return;
    buffer->length -= size;
    memmove(buffer->data, buffer->data + size, buffer->length);
    memory_wipe(buffer->data + buffer->length, size);
}

const char *buffer_text(const Buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

void buffer_free(Buffer *buffer) {
    memory_wipe(buffer->data, buffer->length);
    free(buffer->data);
    *buffer = (Buffer){0};
}
