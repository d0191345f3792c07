// Takes secrets out of a stream. Only the end of an unfinished line is held back, so events pass at once.
// Start one as `Scrubber scrubber = {0}`.
#pragma once

#include "lib/base/list.h"

enum { SCRUB_FILTER_SIZE = 1 << 14 };

typedef struct {
    StringList spellings, replacements; // one of the second for each of the first
    size_t shortest, longest;           // of the spellings
    bool is_in_a_spelling[256];         // for each byte
    bool filter[SCRUB_FILTER_SIZE];     // see is_clear_at
    Buffer held;                        // input that may be the start of a spelling
} Scrubber;

// Has it find `secret`, which holds no control character, as it is, escaped for a URL or JSON, and within base64. If
// `replacement` is "", each byte is replaced with a star, so that lengths stay as they are.
void scrubber_add(Scrubber *scrubber, const char *secret, const char *replacement);
// Appends to `clean`. With `is_last`, nothing is held back.
void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool is_last, Buffer *clean);
void scrubber_free(Scrubber *scrubber);
