#include "helper/gateway/dns.h"

#include <string.h>

#include "helper/gateway/cursor.h"

enum {
    FLAG_REPLY = 0x8000,
    FLAGS_OPCODE = 0x7800,
    FLAG_WANTS_RECURSION = 0x0100,
    FLAG_HAS_RECURSION = 0x0080,
    CLASS_INTERNET = 1,
    POINTER_TO_QUESTION = 0xc00c, // a compressed name: the one at offset 12, just after the header
    MAX_LABEL_BYTES = 63,
    MAX_QUESTION_BYTES = 255 + 4, // a name, its type and its class
    LIFETIME_SECONDS = 60,
};

// Appends each label with a dot after it. False if one is too long, as a compression pointer seems to be: the first
// name has nothing to point at. `is_plain` becomes false if a label holds a byte that would make the text another name.
static bool read_name(Cursor *input, Buffer *name, bool *is_plain) {
    for (;;) {
        Cursor label = cursor_vector(input, 1);
        if (label.left == 0)
            return true;
        if (label.left > MAX_LABEL_BYTES)
            return false;
        if (memchr(label.bytes, '.', label.left) || memchr(label.bytes, '\0', label.left))
            *is_plain = false;
        buffer_append(name, label.bytes, label.left);
        buffer_append_text(name, ".");
    }
}

DnsCode dns_parse_query(const char *bytes, size_t size, DnsQuery *query) {
    Cursor input = {.bytes = bytes, .left = size};
    *query = (DnsQuery){.question = ""};
    query->id = cursor_number(&input, 2);
    size_t flags = cursor_number(&input, 2);
    size_t question_count = cursor_number(&input, 2);
    cursor_take(&input, 6); // the counts of the other three sections, which are not read
    if (input.failed || (flags & FLAG_REPLY))
        return DNS_IGNORE;
    query->wants_recursion = flags & FLAG_WANTS_RECURSION;

    Cursor question = input;
    AUTO_BUFFER Buffer name = {0};
    bool is_plain = true;
    if (!read_name(&input, &name, &is_plain))
        return DNS_MALFORMED;
    query->type = cursor_number(&input, 2);
    size_t class = cursor_number(&input, 2);
    size_t question_size = question.left - input.left;
    bool is_one_standard_query = !(flags & FLAGS_OPCODE) && question_count == 1;
    if (input.failed || !is_one_standard_query || question_size > MAX_QUESTION_BYTES)
        return DNS_MALFORMED;
    query->question = question.bytes;
    query->question_size = question_size;

    if (!is_plain)
        return DNS_NO_SUCH_NAME;
    if (!host_normalise(buffer_text(&name), query->name))
        return DNS_NO_SUCH_NAME;
    bool is_address = address_parse(query->name, &(Address){0});
    if (is_address || class != CLASS_INTERNET)
        return DNS_NO_SUCH_NAME;
    return DNS_OK;
}

// Each as 16 bits, big-endian.
static void append_words(Buffer *reply, const unsigned *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        buffer_append(reply, (uint8_t[]){(uint8_t)(words[i] >> 8), (uint8_t)words[i]}, 2);
}

void dns_write_reply(const DnsQuery *query, DnsCode code, const Address *answer, Buffer *reply) {
    unsigned flags = FLAG_REPLY | FLAG_HAS_RECURSION | (query->wants_recursion ? FLAG_WANTS_RECURSION : 0) | code;
    unsigned question_count = query->question_size > 0;
    unsigned answer_count = answer != NULL;
    const unsigned header[] = {query->id, flags, question_count, answer_count, 0, 0};
    append_words(reply, header, COUNT_OF(header));
    buffer_append(reply, query->question, query->question_size);
    if (!answer)
        return;
    unsigned size = query->type == DNS_TYPE_A ? 4 : sizeof answer->bytes;
    // The lifetime takes two words.
    const unsigned fields[] = {POINTER_TO_QUESTION, query->type, CLASS_INTERNET, 0, LIFETIME_SECONDS, size};
    append_words(reply, fields, COUNT_OF(fields));
    // An IPv4 address is the end of an Address.
    buffer_append(reply, answer->bytes + sizeof answer->bytes - size, size);
}
