#include "helper/gateway/scrub.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

// Anything shorter would turn up in other data by chance.
enum { MIN_ENCODED_BYTES = 8 };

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

void scrubber_start(Scrubber *scrubber, const char *secret, const char *replacement) {
    *scrubber = (Scrubber){.replacement = replacement};
    if (!secret[0])
        return;
    list_add(&scrubber->spellings, secret);
    add_escaped(&scrubber->spellings, secret);
    for (size_t offset = 0; offset < 3; offset++)
        add_base64(&scrubber->spellings, secret, offset);
}

// The length of the longest spelling that `bytes` starts with, or 0.
static size_t match(const Scrubber *scrubber, const char *bytes, size_t size) {
    size_t longest = 0;
    for (size_t i = 0; i < scrubber->spellings.count; i++) {
        const char *spelling = scrubber->spellings.items[i];
        size_t same = 0;
        while (same < size && spelling[same] && spelling[same] == bytes[same])
            same++;
        bool is_whole = spelling[same] == '\0';
        if (is_whole && same > longest)
            longest = same;
    }
    return longest;
}

static size_t longest_spelling(const Scrubber *scrubber) {
    size_t longest = 0;
    for (size_t i = 0; i < scrubber->spellings.count; i++) {
        size_t length = strlen(scrubber->spellings.items[i]);
        if (length > longest)
            longest = length;
    }
    return longest;
}

// Where the bytes begin that must be held back: all that could start any secret of this length. Holding back only what
// does start this secret would leak it. A client that has its guesses echoed could learn the value, a byte at a time,
// from where the reply is cut.
static size_t find_undecided(const Scrubber *scrubber) {
    const Buffer *held = &scrubber->held;
    size_t longest = longest_spelling(scrubber);
    size_t start = held->length;
    while (start > 0 && held->length - start + 1 < longest) {
        // No spelling holds a control character, so none reaches back past a line end.
        if (iscntrl((unsigned char)held->data[start - 1]))
            break;
        start--;
    }
    return start;
}

void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool is_last, Buffer *clean) {
    Buffer *held = &scrubber->held;
    buffer_append(held, bytes, size);
    bool starts_a_spelling[256] = {false};
    for (size_t i = 0; i < scrubber->spellings.count; i++)
        starts_a_spelling[(unsigned char)scrubber->spellings.items[i][0]] = true;
    size_t end = is_last ? held->length : find_undecided(scrubber);
    size_t at = 0;
    size_t copied = 0; // all before this is in `clean` already
    while (at < end) {
        bool may_match = starts_a_spelling[(unsigned char)held->data[at]];
        size_t found = may_match ? match(scrubber, held->data + at, held->length - at) : 0;
        if (found == 0) {
            at++;
            continue;
        }
        buffer_append(clean, held->data + copied, at - copied);
        buffer_append_text(clean, scrubber->replacement);
        at += found;
        copied = at;
    }
    buffer_append(clean, held->data + copied, at - copied);
    buffer_consume(held, at);
}

void scrubber_free(Scrubber *scrubber) {
    list_free(&scrubber->spellings);
    buffer_free(&scrubber->held);
}
