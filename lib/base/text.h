// Text for people. Whatever an agent or a file name supplied goes through text_escape before it is shown.
#pragma once

#include <stdint.h>

#include "lib/base/list.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

PRINTF_LIKE(2) void text_append(Buffer *buffer, const char *format, ...);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_buffers_equal(const Buffer *first, const Buffer *second);
// The length of the valid UTF-8 character that `bytes` starts with, or 0 if there is none.
size_t text_decode(const char *bytes, size_t size, uint32_t *character);
// How many UTF-8 characters the bytes hold.
size_t text_count_characters(const char *bytes, size_t size);
// How many of the bytes to keep, so that they are at most `limit` and do not end inside a UTF-8 character.
size_t text_fit(const char *bytes, size_t size, size_t limit);
// One line that is safe on a terminal. Controls, direction overrides and invalid bytes become \n, \x1b or \u202e.
char *text_escape(const char *text);
// Words as a POSIX shell would read them back, quoted only where they must be.
char *text_quote_word(const char *word);
char *text_quote_words(const StringList *words);
// The candidate that `typed` most likely meant, or NULL if none is close.
const char *text_nearest(const char *typed, const StringList *candidates);
// Whether it has five characters or more, and is one edit away from a candidate.
bool text_is_slip(const char *typed, const StringList *candidates);
