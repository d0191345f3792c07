#include "lib/base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MAX_COMPARED = 64, MIN_SLIP_LENGTH = 5 };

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

// How many bytes a UTF-8 character has, by its first. 0 if no character starts so.
static size_t sequence_length(unsigned char first) {
    if (first < 0x80)
        return 1;
    if (first < 0xc0)
        return 0;
    if (first < 0xe0)
        return 2;
    if (first < 0xf0)
        return 3;
    return first < 0xf8 ? 4 : 0;
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

size_t text_decode(const char *bytes, size_t size, uint32_t *character) {
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    if (size == 0)
        return 0;
    unsigned char first = (unsigned char)bytes[0];
    size_t length = sequence_length(first);
    if (length == 0 || length > size)
        return 0;
    uint32_t value = length == 1 ? first : first & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!continues_character(bytes[i]))
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *character = value;
    bool is_overlong = value < smallest_of_length[length];
    bool is_surrogate = value >= 0xd800 && value < 0xe000;
    if (is_overlong || is_surrogate || value > 0x10ffff)
        return 0;
    return length;
}

size_t text_count_characters(const char *bytes, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        if (!continues_character(bytes[i]))
            count++;
    return count;
}

size_t text_fit(const char *bytes, size_t size, size_t limit) {
    enum { MAX_CONTINUATION_BYTES = 3 };
    if (size <= limit)
        return size;
    size_t kept = limit;
    while (kept > 0 && limit - kept < MAX_CONTINUATION_BYTES && continues_character(bytes[kept]))
        kept--;
    return kept;
}

// The characters beyond ASCII that act on a terminal, or change the order in which a line is shown.
static bool steers_a_terminal(uint32_t character) {
    static const struct {
        uint32_t first, last;
    } ranges[] = {
        {0x80, 0x9f},     // the C1 controls
        {0x61c, 0x61c},   // the Arabic letter mark
        {0x200e, 0x200f}, // the direction marks
        {0x2028, 0x202e}, // line and paragraph separators; direction embeddings and overrides
        {0x2066, 0x2069}, // direction isolates
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (character >= ranges[i].first && character <= ranges[i].last)
            return true;
    return false;
}

char *text_escape(const char *text) {
    AUTO_BUFFER Buffer safe = {0};
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t character = 0;
        size_t length = text_decode(text + at, size - at, &character);
        if (text[at] == '\n')
            buffer_append_text(&safe, "\\n");
        else if (text[at] == '\t')
            buffer_append_text(&safe, "\\t");
        else if (text[at] == '\r')
            buffer_append_text(&safe, "\\r");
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
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(&inner, "'\\''");
        else
            buffer_append(&inner, word, 1);
    }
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

// How many edits turn one text into the other, ignoring case. Swapping two neighbours is one edit.
static size_t edit_distance(const char *first, const char *second) {
    size_t rows = strnlen(first, MAX_COMPARED);
    size_t columns = strnlen(second, MAX_COMPARED);
    size_t cost[MAX_COMPARED + 1][MAX_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            cost[i][j] = i + j;
            if (i == 0 || j == 0)
                continue;
            bool differ = tolower((unsigned char)first[i - 1]) != tolower((unsigned char)second[j - 1]);
            cost[i][j] = lesser(lesser(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            bool are_swapped = i > 1 && j > 1 && first[i - 1] == second[j - 2] && first[i - 2] == second[j - 1];
            if (are_swapped)
                cost[i][j] = lesser(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

const char *text_nearest(const char *typed, const StringList *candidates) {
    const char *nearest = NULL;
    // One edit is allowed, and another for every three characters typed.
    size_t best = strlen(typed + strspn(typed, "-")) / 3 + 2;
    for (size_t i = 0; i < candidates->count; i++) {
        bool abbreviates = strlen(typed) >= 3 && text_starts_with(candidates->items[i], typed);
        size_t distance = edit_distance(typed, candidates->items[i]);
        if (abbreviates)
            distance = lesser(distance, 2);
        if (distance < best) {
            best = distance;
            nearest = candidates->items[i];
        }
    }
    return nearest;
}

bool text_is_slip(const char *typed, const StringList *candidates) {
    // Among shorter words, one edit often makes another word.
    for (size_t i = 0; i < candidates->count && strlen(typed + strspn(typed, "-")) >= MIN_SLIP_LENGTH; i++)
        if (edit_distance(typed, candidates->items[i]) <= 1)
            return true;
    return false;
}
