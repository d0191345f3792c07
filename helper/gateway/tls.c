#include "helper/gateway/tls.h"

#include <string.h>

#include "helper/gateway/cursor.h"

enum {
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    MAJOR_VERSION = 3,
    CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    NAME_TYPE_HOST = 0,
    VERSION_BYTES = 2,
    RANDOM_BYTES = 32,
};

// A TLS record starts with its type, two bytes of version and two of length. A handshake's type comes next.
ParseResult tls_recognise(const char *bytes, size_t size) {
    if (size > 0 && bytes[0] != RECORD_HANDSHAKE && bytes[0] != RECORD_ALERT)
        return PARSE_BAD;
    if (size > 1 && bytes[1] != MAJOR_VERSION)
        return PARSE_BAD;
    if (size < 4)
        return PARSE_MORE;
    if (bytes[2] != 0 || bytes[3] != 0)
        return PARSE_DONE;
    // 16 03 00 00 is also a little-endian length, with which MongoDB and MySQL start a message.
    if (size < 6)
        return PARSE_MORE;
    return bytes[5] == CLIENT_HELLO ? PARSE_DONE : PARSE_BAD;
}

static bool read_server_name(Cursor extension, char host[HOST_SIZE]) {
    Cursor names = cursor_vector(&extension, 2);
    size_t type = cursor_number(&names, 1);
    Cursor name = cursor_vector(&names, 2);
    if (name.failed || type != NAME_TYPE_HOST)
        return false;
    // After a NUL, or after this name, the server might find another.
    bool is_alone = names.left == 0 && extension.left == 0;
    if (!is_alone || memchr(name.bytes, '\0', name.left))
        return false;
    AUTO_FREE char *text = string_format("%.*s", (int)name.left, name.bytes);
    return host_normalise(text, host);
}

static bool read_hello(Cursor hello, char host[HOST_SIZE]) {
    cursor_take(&hello, VERSION_BYTES + RANDOM_BYTES);
    cursor_vector(&hello, 1); // session
    cursor_vector(&hello, 2); // ciphers
    cursor_vector(&hello, 1); // compression
    // An old client sends no extensions.
    if (hello.left == 0)
        return !hello.failed;
    Cursor extensions = cursor_vector(&hello, 2);
    while (extensions.left > 0) {
        size_t type = cursor_number(&extensions, 2);
        Cursor extension = cursor_vector(&extensions, 2);
        if (type != EXTENSION_SERVER_NAME)
            continue;
        // Of two names, the server might take the other.
        if (host[0])
            return false;
        if (!read_server_name(extension, host))
            return false;
    }
    return !hello.failed && !extensions.failed && hello.left == 0;
}

ParseResult tls_parse_hello(const char *bytes, size_t size, char host[HOST_SIZE]) {
    host[0] = '\0';
    AUTO_BUFFER Buffer joined = {0}; // the contents of the records so far
    Cursor input = {.bytes = bytes, .left = size};
    while (input.left > 0) {
        if (cursor_number(&input, 1) != RECORD_HANDSHAKE)
            return PARSE_BAD;
        cursor_take(&input, VERSION_BYTES);
        Cursor record = cursor_vector(&input, 2);
        if (record.failed)
            break;
        buffer_append(&joined, record.bytes, record.left);
        Cursor handshake = {.bytes = buffer_text(&joined), .left = joined.length};
        if (cursor_number(&handshake, 1) != CLIENT_HELLO)
            return PARSE_BAD;
        Cursor hello = cursor_vector(&handshake, 3);
        if (!hello.failed)
            return read_hello(hello, host) ? PARSE_DONE : PARSE_BAD;
    }
    return size < TLS_MAX_HELLO_BYTES ? PARSE_MORE : PARSE_BAD;
}
