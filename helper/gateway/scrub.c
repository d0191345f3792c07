#include "helper/gateway/scrub.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

// Anything shorter would turn up in other data by chance.
enum { MIN_ENCODED_BYTES = 8 };
// The search takes one sample from each stretch of the input.
enum { SAMPLE_BYTES = sizeof(uint32_t), MAX_STRETCH_BYTES = 32 };

// Text that is no secret is full of these, and they end a JSON value or a tag.
#define DELIMITERS " \"'<>[]{},"

// Base64 puts three bytes in four characters, so the spelling depends on `offset`, the number of other bytes before the
// secret in its first group. The first and last characters may hold bits of other bytes, and are then left out.
static void add_base64(StringList *spellings, const char *secret, size_t offset) {
    AUTO_FREE char *shifted = string_format("%*s%s", (int)offset, "", secret);
    AUTO_FREE char *encoded = base64_encode(shifted);
    encoded[strlen(shifted) * 8 / 6] = '\0';
    char *spelling = encoded + (offset * 8 + 5) / 6;
    if (strlen(spelling) < MIN_ENCODED_BYTES)
        return;
    list_add_unique(spellings, spelling);
    // The same in the alphabet for URLs.
    for (char *at = spelling; *at; at++) {
        if (*at == '+')
            *at = '-';
        else if (*at == '/')
            *at = '_';
    }
    list_add_unique(spellings, spelling);
}

static void add_escaped(StringList *spellings, const char *secret) {
    enum { URL_UPPER, URL_LOWER, URL_PATH, JSON_PLAIN, JSON_WITH_SLASHES, FORM_COUNT };
    Buffer forms[FORM_COUNT] = {{0}};
    for (const char *at = secret; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool is_unreserved = isalnum(byte) || strchr("-._~", byte);
        text_append(&forms[URL_UPPER], is_unreserved ? "%c" : "%%%02X", byte);
        text_append(&forms[URL_LOWER], is_unreserved ? "%c" : "%%%02x", byte);
        text_append(&forms[URL_PATH], is_unreserved || byte == '/' ? "%c" : "%%%02X", byte);
        text_append(&forms[JSON_PLAIN], strchr("\"\\", byte) ? "\\%c" : "%c", byte);
        text_append(&forms[JSON_WITH_SLASHES], strchr("\"\\/", byte) ? "\\%c" : "%c", byte);
    }
    for (size_t i = 0; i < FORM_COUNT; i++) {
        list_add_unique(spellings, buffer_text(&forms[i]));
        buffer_free(&forms[i]);
    }
}

static size_t filter_slot(const char *sample) {
    uint32_t word = 0;
    memcpy(&word, sample, sizeof word);
    // Knuth's multiplicative hash, whose upper bits are the good ones.
    return (word * 2654435761U >> 16) % SCRUB_FILTER_SIZE;
}

static void add_spelling(Scrubber *scrubber, const char *spelling, const char *replacement) {
    size_t length = strlen(spelling);
    list_add(&scrubber->spellings, spelling);
    list_add(&scrubber->replacements, replacement);
    if (scrubber->shortest == 0 || length < scrubber->shortest)
        scrubber->shortest = length;
    if (length > scrubber->longest)
        scrubber->longest = length;
    for (size_t i = 0; i < length; i++)
        scrubber->is_in_a_spelling[(unsigned char)spelling[i]] = true;
    for (size_t i = 0; i + SAMPLE_BYTES <= length && i < MAX_STRETCH_BYTES; i++)
        scrubber->filter[filter_slot(spelling + i)] = true;
}

void scrubber_add(Scrubber *scrubber, const char *secret, const char *replacement) {
    if (!secret[0])
        return;
    AUTO_LIST StringList spellings = {0};
    list_add(&spellings, secret);
    add_escaped(&spellings, secret);
    for (size_t offset = 0; offset < 3; offset++)
        add_base64(&spellings, secret, offset);
    for (size_t i = 0; i < spellings.count; i++)
        add_spelling(scrubber, spellings.items[i], replacement);
}

// The length of the longest spelling that `bytes` starts with, or 0. Sets `replacement` if there is one.
static size_t match(const Scrubber *scrubber, const char *bytes, size_t size, const char **replacement) {
    size_t longest = 0;
    for (size_t i = 0; i < scrubber->spellings.count; i++) {
        const char *spelling = scrubber->spellings.items[i];
        size_t same = 0;
        while (same < size && spelling[same] && spelling[same] == bytes[same])
            same++;
        bool is_whole = spelling[same] == '\0';
        if (is_whole && same > longest) {
            longest = same;
            *replacement = scrubber->replacements.items[i];
        }
    }
    return longest;
}

// Whether no spelling reaches back past this byte. All that a client can learn from that is which delimiters the
// secret lacks.
static bool is_boundary(const Scrubber *scrubber, unsigned char byte) {
    bool is_unusual_in_a_key = iscntrl(byte) || !isascii(byte) || strchr(DELIMITERS, byte);
    return is_unusual_in_a_key && !scrubber->is_in_a_spelling[byte];
}

// Where the bytes begin that must be held back: all that could start any secret of this length. Holding back only what
// does start this secret would leak it. A client that has its guesses echoed could learn the value, a byte at a time,
// from where the reply is cut.
static size_t find_undecided(const Scrubber *scrubber) {
    const Buffer *held = &scrubber->held;
    size_t start = held->length;
    while (start > 0 && held->length - start + 1 < scrubber->longest) {
        if (is_boundary(scrubber, (unsigned char)held->data[start - 1]))
            break;
        start--;
    }
    return start;
}

// A stretch is short enough that a spelling which starts anywhere in it covers the sample at its last byte.
static size_t stretch_length(const Scrubber *scrubber) {
    if (scrubber->shortest < SAMPLE_BYTES)
        return 1;
    size_t length = scrubber->shortest - SAMPLE_BYTES + 1;
    return length < MAX_STRETCH_BYTES ? length : MAX_STRETCH_BYTES;
}

// The filter holds every sample near the start of a spelling. So one look shows, for nearly every place in the input,
// that it is not near the start of one.
static bool is_clear_at(const Scrubber *scrubber, size_t place) {
    if (scrubber->shortest < SAMPLE_BYTES || place + SAMPLE_BYTES > scrubber->held.length)
        return false;
    return !scrubber->filter[filter_slot(scrubber->held.data + place)];
}

// The first spelling that starts at `*at` or later, and before `end`. Moves `*at` to it, or else to `end` and returns
// 0.
static size_t find_spelling(const Scrubber *scrubber, size_t *at, size_t end, const char **replacement) {
    const Buffer *held = &scrubber->held;
    size_t stretch = stretch_length(scrubber);
    for (size_t start = *at; start < end; start += stretch) {
        if (is_clear_at(scrubber, start + stretch - 1))
            continue;
        for (*at = start; *at < start + stretch && *at < end; (*at)++) {
            if (is_clear_at(scrubber, *at))
                continue;
            size_t length = match(scrubber, held->data + *at, held->length - *at, replacement);
            if (length > 0)
                return length;
        }
    }
    *at = end;
    return 0;
}

static void append_replacement(Buffer *clean, const char *replacement, size_t length) {
    if (replacement[0]) {
        buffer_append_text(clean, replacement);
        return;
    }
    memset(buffer_reserve(clean, length), '*', length);
    buffer_commit(clean, length);
}

void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool is_last, Buffer *clean) {
    if (scrubber->spellings.count == 0) {
        buffer_append(clean, bytes, size);
        return;
    }
    Buffer *held = &scrubber->held;
    buffer_append(held, bytes, size);
    size_t end = is_last ? held->length : find_undecided(scrubber);
    size_t at = 0;
    // Once at least, so that `clean` is a string afterwards.
    do {
        size_t start = at;
        const char *replacement = "";
        size_t length = find_spelling(scrubber, &at, end, &replacement);
        buffer_append(clean, held->data + start, at - start);
        append_replacement(clean, replacement, length);
        at += length;
    } while (at < end);
    buffer_consume(held, at);
}

void scrubber_free(Scrubber *scrubber) {
    list_free(&scrubber->spellings);
    list_free(&scrubber->replacements);
    buffer_free(&scrubber->held);
}
