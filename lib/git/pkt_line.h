// The framing of git's protocols, which gitprotocol-common(5) calls pkt-line. Nothing here does input or output.
#pragma once

#include "lib/base/buffer.h"

#define PKT_LINE_FLUSH "0000"     // ends a message
#define PKT_LINE_DELIMITER "0001" // ends a section of one

enum { PKT_LINE_MAX_TEXT = 65514 };

typedef enum { PKT_DATA, PKT_FLUSH, PKT_DELIMITER, PKT_INCOMPLETE, PKT_MALFORMED } PktKind;

typedef struct {
    PktKind kind;
    const char *data; // points into the input
    size_t length;    // of the data
    size_t size;      // of the whole packet
} PktLine;

// The packet at the start of `bytes`.
PktLine pkt_line_read(const char *bytes, size_t size);
// Its data up to the first NUL, without a final line feed.
char *pkt_line_text(const PktLine *packet);
// Appends a packet with the text and a line feed. The text has at most PKT_LINE_MAX_TEXT bytes.
void pkt_line_append(Buffer *output, const char *text);
