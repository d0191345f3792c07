#include "lib/git/pkt_line.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

// A packet starts with its size, which counts these digits too.
enum { SIZE_DIGITS = 4 };

PktLine pkt_line_read(const char *bytes, size_t size) {
    if (size < SIZE_DIGITS)
        return (PktLine){.kind = PKT_INCOMPLETE};
    char digits[SIZE_DIGITS + 1] = "";
    memcpy(digits, bytes, SIZE_DIGITS);
    if (strspn(digits, "0123456789abcdef") != SIZE_DIGITS)
        return (PktLine){.kind = PKT_MALFORMED};
    if (strcmp(digits, PKT_LINE_FLUSH) == 0)
        return (PktLine){.kind = PKT_FLUSH, .size = SIZE_DIGITS};
    if (strcmp(digits, PKT_LINE_DELIMITER) == 0)
        return (PktLine){.kind = PKT_DELIMITER, .size = SIZE_DIGITS};
    size_t packet_size = strtoul(digits, NULL, 16);
    if (packet_size < SIZE_DIGITS)
        return (PktLine){.kind = PKT_MALFORMED};
    if (packet_size > size)
        return (PktLine){.kind = PKT_INCOMPLETE};
    return (PktLine){PKT_DATA, bytes + SIZE_DIGITS, packet_size - SIZE_DIGITS, packet_size};
}

char *pkt_line_text(const PktLine *packet) {
    char *text = string_format("%.*s", (int)packet->length, packet->data);
    if (text_ends_with(text, "\n"))
        text[strlen(text) - 1] = '\0';
    return text;
}

void pkt_line_append(Buffer *output, const char *text) {
    text_append(output, "%04zx%s\n", SIZE_DIGITS + strlen(text) + 1, text);
}
