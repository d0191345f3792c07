// Bounded reading of binary input. A read past the end yields nothing and sets `failed`, which stays set.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *bytes;
    size_t left;
    bool failed;
} Cursor;

// Moves past the next `size` bytes, and returns a cursor over them alone.
static inline Cursor cursor_take(Cursor *cursor, size_t size) {
    if (size > cursor->left)
        cursor->failed = true;
    if (cursor->failed) {
        cursor->left = 0;
        return (Cursor){.bytes = "", .failed = true};
    }
    Cursor part = {.bytes = cursor->bytes, .left = size};
    cursor->bytes += size;
    cursor->left -= size;
    return part;
}

// A big-endian number of `width` bytes.
static inline size_t cursor_number(Cursor *cursor, size_t width) {
    Cursor digits = cursor_take(cursor, width);
    size_t number = 0;
    for (size_t i = 0; i < digits.left; i++)
        number = number << 8 | (unsigned char)digits.bytes[i];
    return number;
}

// A length of `width` bytes, then that many bytes.
static inline Cursor cursor_vector(Cursor *cursor, size_t width) {
    size_t size = cursor_number(cursor, width);
    return cursor_take(cursor, size);
}
