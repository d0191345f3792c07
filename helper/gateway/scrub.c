#include "helper/gateway/scrub.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"

// Anything shorter would turn up in other data by chance.
enum { SHORTEST_ENCODED = 8 };

// The characters that depend on the secret alone, when `offset` other bytes come before it.
static void add_base64(StringList *spellings, const char *secret, size_t offset) {
    AUTO_FREE char *shifted = string_format("%*s%s", (int)offset, "", secret);
    AUTO_FREE char *encoded = base64_encode(shifted);
    encoded[strlen(shifted) * 8 / 6] = '\0';
    char *own = encoded + (offset * 8 + 5) / 6;
    if (strlen(own) < SHORTEST_ENCODED)
        return;
    list_add_unique(spellings, own);
    for (char *at = own; *at; at++)
        *at = *at == '+' ? '-' : *at == '/' ? '_' : *at;
    list_add_unique(spellings, own);
}

static void add_escaped(StringList *spellings, const char *secret) {
    Buffer forms[5] = {{0}};
    for (const char *at = secret; *at; at++) {
        unsigned char byte = (unsigned char)*at;
        bool plain = isalnum(byte) || strchr("-._~", byte);
        text_append(&forms[0], plain ? "%c" : "%%%02X", byte);
        text_append(&forms[1], plain ? "%c" : "%%%02x", byte);
        text_append(&forms[2], plain || byte == '/' ? "%c" : "%%%02X", byte);
        text_append(&forms[3], strchr("\"\\", byte) ? "\\%c" : "%c", byte);
        text_append(&forms[4], strchr("\"\\/", byte) ? "\\%c" : "%c", byte);
    }
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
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

// The length of the longest spelling that `bytes` starts with.
static size_t match(const Scrubber *scrubber, const char *bytes, size_t size) {
    size_t longest = 0;
    for (size_t i = 0; i < scrubber->spellings.count; i++) {
        const char *spelling = scrubber->spellings.items[i];
        size_t same = 0;
        while (same < size && spelling[same] && spelling[same] == bytes[same])
            same++;
        longest = !spelling[same] && same > longest ? same : longest;
    }
    return longest;
}

// Where the bytes begin that could start any secret of this length. Holding back only what does start this one would
// let a client that has its guesses echoed learn the value, a byte at a time, from where the reply is cut.
static size_t find_undecided(const Scrubber *scrubber) {
    const Buffer *held = &scrubber->held;
    size_t longest = 0, start = held->length;
    for (size_t i = 0; i < scrubber->spellings.count; i++) {
        size_t length = strlen(scrubber->spellings.items[i]);
        longest = length > longest ? length : longest;
    }
    while (start > 0 && held->length - start + 1 < longest && !iscntrl((unsigned char)held->data[start - 1]))
        start--;
    return start;
}

void scrubber_feed(Scrubber *scrubber, const char *bytes, size_t size, bool last, Buffer *clean) {
    Buffer *held = &scrubber->held;
    buffer_append(held, bytes, size);
    bool starts[256] = {false};
    for (size_t i = 0; i < scrubber->spellings.count; i++)
        starts[(unsigned char)scrubber->spellings.items[i][0]] = true;
    size_t at = 0, passed = 0;
    for (size_t end = last ? held->length : find_undecided(scrubber); at < end;) {
        size_t found = starts[(unsigned char)held->data[at]] ? match(scrubber, held->data + at, held->length - at) : 0;
        if (found) {
            buffer_append(clean, held->data + passed, at - passed);
            buffer_append_text(clean, scrubber->replacement);
            passed = at + found;
        }
        at += found ? found : 1;
    }
    buffer_append(clean, held->data + passed, at - passed);
    buffer_consume(held, at);
}

void scrubber_free(Scrubber *scrubber) {
    list_free(&scrubber->spellings);
    buffer_free(&scrubber->held);
}
