#include "lib/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { LONGEST_COMPARED = 64 };

void text_append(Buffer *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length <= 0)
        return;
    va_start(arguments, format);
    vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, arguments);
    va_end(arguments);
    buffer_commit(buffer, (size_t)length);
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool text_buffers_equal(const Buffer *first, const Buffer *second) {
    return first->length == second->length && memcmp(buffer_text(first), buffer_text(second), first->length) == 0;
}

size_t text_mark_length(const char *text) {
    return text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
}

size_t text_decode(const char *bytes, size_t size, uint32_t *character) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char first = size ? (unsigned char)bytes[0] : 0x80;
    size_t length = first < 0x80 ? 1 : first < 0xc0 ? 0 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : first < 0xf8 ? 4 : 0;
    if (length == 0 || length > size)
        return 0;
    uint32_t value = length == 1 ? first : first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *character = value;
    return value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000) ? 0 : length;
}

static bool steers_a_terminal(uint32_t character) {
    return (character >= 0x80 && character < 0xa0) || character == 0x61c || character == 0x200e ||
           character == 0x200f || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_escape(const char *text) {
    AUTO_BUFFER Buffer safe = {0};
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t character = 0;
        size_t length = text_decode(text + at, size - at, &character);
        if (text[at] == '\n' || text[at] == '\t' || text[at] == '\r')
            text_append(&safe, "\\%c", text[at] == '\n' ? 'n' : text[at] == '\t' ? 't' : 'r');
        else if (length == 0 || character < 0x20 || character == 0x7f)
            text_append(&safe, "\\x%02x", (unsigned char)text[at]);
        else if (steers_a_terminal(character))
            text_append(&safe, "\\u%04x", character);
        else
            buffer_append(&safe, text + at, length);
        at += length ? length : 1;
    }
    return string_copy(buffer_text(&safe));
}

char *text_quote_word(const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    if (word[0] && word[strspn(word, plain)] == '\0')
        return string_copy(word);
    AUTO_BUFFER Buffer inner = {0};
    for (; *word; word++)
        buffer_append(&inner, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    return string_format("'%s'", buffer_text(&inner));
}

char *text_quote_words(const StringList *words) {
    AUTO_LIST StringList quoted = {0};
    for (size_t i = 0; i < words->count; i++)
        list_adopt(&quoted, text_quote_word(words->items[i]));
    return list_join(&quoted, " ");
}

static size_t lesser(size_t first, size_t second) {
    return first < second ? first : second;
}

// Edits apart, ignoring case. Swapping two neighbours is one edit.
static size_t edit_distance(const char *first, const char *second) {
    size_t rows = strnlen(first, LONGEST_COMPARED), columns = strnlen(second, LONGEST_COMPARED);
    size_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            bool differ = tolower((unsigned char)first[i - 1]) != tolower((unsigned char)second[j - 1]);
            cost[i][j] = lesser(lesser(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && first[i - 1] == second[j - 2] && first[i - 2] == second[j - 1])
                cost[i][j] = lesser(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *typed, const StringList *candidates) {
    const char *nearest = NULL;
    size_t best = strlen(typed + strspn(typed, "-")) / 3 + 2;
    for (size_t i = 0; i < candidates->count; i++) {
        bool abbreviates = strlen(typed) >= 3 && text_starts_with(candidates->items[i], typed);
        size_t distance = lesser(edit_distance(typed, candidates->items[i]), abbreviates ? 2 : SIZE_MAX);
        if (distance < best) {
            best = distance;
            nearest = candidates->items[i];
        }
    }
    return nearest;
}
