// Takes a secret out of a stream. Only the end of an unfinished line is held back, so events pass at once.
#pragma once

#include "lib/base/list.h"

typedef struct {
    StringList spellings; // of the secret
    const char *replacement;
    Buffer held; // input that may be the start of a spelling
} Scrubber;

// Finds `secret`, which holds no control character, as it is, escaped for a URL or JSON, and within base64.
void scrubber_start(Scrubber *scrubber, const char *secret, const char *replacement);
// Appends to `clean`. With `is_last`, nothing is held back.
void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool is_last, Buffer *clean);
void scrubber_free(Scrubber *scrubber);
