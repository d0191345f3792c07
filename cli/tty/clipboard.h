// Keeps the clipboard out of what a terminal types. We pass no request for it, but one can reach the terminal by
// another way, such as through the next program of a pipeline.
#pragma once

#include "lib/base/buffer.h"

// Start one as {0}.
typedef struct {
    enum { CLIPBOARD_IN_KEYS, CLIPBOARD_AFTER_ESCAPE, CLIPBOARD_IN_NUMBER, CLIPBOARD_IN_ANSWER } state;
    unsigned number; // of an OSC, so far
} ClipboardFilter;

// Drops the contents of each answer. It holds no byte back, since an escape character may be a key of its own.
void clipboard_filter(ClipboardFilter *filter, Buffer *keys);
