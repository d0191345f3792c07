#include "lib/base/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// At least doubles the room. It does not use realloc, which would leave the old bytes unwiped.
static void grow(Buffer *buffer, size_t size) {
    size_t capacity = buffer->length + (size > buffer->length ? size : buffer->length) + 256;
    // The sum has wrapped round. No allocator has this much, so the process ends as out of memory.
    if (capacity < size)
        capacity = SIZE_MAX;
    Buffer larger = {.data = memory_resize(NULL, capacity, 1), .length = buffer->length, .capacity = capacity};
    memcpy(larger.data, buffer_text(buffer), buffer->length + 1);
    buffer_free(buffer);
    *buffer = larger;
}

char *buffer_reserve(Buffer *buffer, size_t size) {
    // One byte more is needed, for the NUL.
    if (size >= buffer->capacity - buffer->length)
        grow(buffer, size);
    return buffer->data + buffer->length;
}

void buffer_commit(Buffer *buffer, size_t size) {
    buffer->length += size;
    buffer->data[buffer->length] = '\0';
}

void buffer_append(Buffer *buffer, const void *bytes, size_t size) {
    // `bytes` may be NULL if there are none, which memcpy does not allow.
    memcpy(buffer_reserve(buffer, size), size ? bytes : "", size);
    buffer_commit(buffer, size);
}

void buffer_append_text(Buffer *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

const char *buffer_text(const Buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

void buffer_free(Buffer *buffer) {
    memory_wipe(buffer->data, buffer->length);
    free(buffer->data);
    *buffer = (Buffer){0};
}
