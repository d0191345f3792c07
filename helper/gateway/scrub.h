// Takes a secret out of a stream. Only the end of an unfinished line is held back, so events pass at once.
#pragma once

#include "lib/base/list.h"

typedef struct {
    StringList spellings;
    const char *replacement;
    Buffer held;
} Scrubber;

// Finds `secret`, which holds no control character, as it is, escaped for a URL or JSON, and within base64.
void scrubber_start(Scrubber *scrubber, const char *secret, const char *replacement);
// Appends to `clean`. `last` lets go of what is held.
void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool last, Buffer *clean);
void scrubber_free(Scrubber *scrubber);
