// Comparing two texts line by line.
#pragma once

#include "lib/base/buffer.h"

#define AUTO_DIFF_TEXT AUTO(linediff_free)

typedef struct {
    const char *text;
    size_t length; // with its newline, which the last may lack
    bool differs;
} DiffLine;

// Start one as `AUTO_DIFF_TEXT DiffText lines = {0}`, and fill `bytes`.
typedef struct {
    Buffer bytes;
    DiffLine *items;
    size_t count, differing;
} DiffText;

// Splits both texts and marks the lines that differ; those that are left pair up in order. The marks are the fewest
// possible, unless finding those would be slow.
void linediff_compare(DiffText *before, DiffText *after);
void linediff_free(DiffText *lines);
