// A growing run of bytes, wiped when freed or moved. Start one as `Buffer buffer = {0}`.
#pragma once

#include "lib/base/memory.h"

#define AUTO_BUFFER AUTO(buffer_free)

typedef struct {
    char *data; // followed by a NUL that `length` does not count; NULL until the first append
    size_t length, capacity;
} Buffer;

// Room for `size` more bytes. Fill some, then call buffer_commit.
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_commit(Buffer *buffer, size_t size);
void buffer_append(Buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(Buffer *buffer, const char *text);
// Drops the first `size` bytes.
void buffer_consume(Buffer *buffer, size_t size);
// The contents as a string, never NULL.
const char *buffer_text(const Buffer *buffer);
void buffer_free(Buffer *buffer);
