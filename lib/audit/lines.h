// Reads lines from a descriptor in constant memory. Start one as `AUTO_LINES Lines lines = {.fd = fd}`.
#pragma once

#include <stdint.h>

#include "lib/base/memory.h"

#define AUTO_LINES AUTO(lines_free)

typedef struct {
    int fd;           // not owned
    const char *text; // the current line, without its newline or a NUL; one over AUDIT_LONGEST_LINE is cut short
    size_t size;
    uint64_t number; // of the current line, from 1
    uint64_t offset; // of the byte after it
    int failure;     // the errno of a read that failed
    char *window;
    size_t start, end;
    bool skipping; // the rest of a line that was too long
} Lines;

// False when no whole line is left. It may be called again once the file has grown.
bool lines_next(Lines *lines);
// After that: makes a last line with no newline the current one. False if there is none.
bool lines_rest(Lines *lines);
void lines_free(Lines *lines);
