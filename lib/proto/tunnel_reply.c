#include "lib/proto/tunnel_reply.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define END_OF_HEAD "\r\n\r\n"

bool tunnel_reply_is_whole(const Buffer *head) {
    size_t size = strlen(END_OF_HEAD);
    return head->length >= size && memcmp(head->data + head->length - size, END_OF_HEAD, size) == 0;
}

// Skips a word of the first line, and the spaces after it.
static const char *skip_word(const char *at) {
    at += strcspn(at, " \r\n");
    return at + strspn(at, " ");
}

unsigned tunnel_reply_status(const Buffer *head) {
    if (!text_starts_with(buffer_text(head), "HTTP/1."))
        return 0;
    const char *digits = skip_word(buffer_text(head));
    return strspn(digits, "0123456789") == 3 ? (unsigned)strtoul(digits, NULL, 10) : 0;
}

char *tunnel_reply_reason(const Buffer *head) {
    const char *reason = skip_word(skip_word(buffer_text(head)));
    return string_format("%.*s", (int)strcspn(reason, "\r\n"), reason);
}
