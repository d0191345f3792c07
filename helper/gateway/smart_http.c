#include "helper/gateway/smart_http.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/cursor.h"
#include "lib/base/text.h"
#include "lib/policy/url_path.h"

#define HEXADECIMAL "0123456789abcdef"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, LENGTH_DIGITS = 4 };

bool smart_http_is_push(const char *method, const char *path) {
    AUTO_FREE char *decoded = url_path_decode(path);
    return strcmp(method, "GET") != 0 && strcasestr(decoded, "/git-receive-pack");
}

// A command is "OLD NEW NAME", where an ID of zeros stands for no commit. NULL for any other line.
static char *describe_command(const char *line) {
    const char *old_id = line;
    size_t width = strspn(old_id, HEXADECIMAL);
    if (width != SHA1_DIGITS && width != SHA256_DIGITS)
        return NULL;
    if (old_id[width] != ' ')
        return NULL;
    const char *new_id = old_id + width + 1;
    if (strspn(new_id, HEXADECIMAL) != width || new_id[width] != ' ')
        return NULL;
    const char *name = new_id + width + 1;
    if (strspn(new_id, "0") == width)
        return string_format("delete %s", name);
    if (strspn(old_id, "0") == width)
        return string_format("create %s at %.12s", name, new_id);
    return string_format("update %s from %.12s to %.12s", name, old_id, new_id);
}

// A packet starts with its length, which counts these digits too.
static bool read_packet_length(Cursor *input, size_t *length) {
    Cursor prefix = cursor_take(input, LENGTH_DIGITS);
    char digits[LENGTH_DIGITS + 1] = "";
    memcpy(digits, prefix.bytes, prefix.left);
    if (strspn(digits, HEXADECIMAL) != LENGTH_DIGITS)
        return false;
    *length = strtoul(digits, NULL, 16);
    return true;
}

bool smart_http_parse_push(const char *bytes, size_t size, StringList *changes) {
    Cursor input = {.bytes = bytes, .left = size};
    for (;;) {
        size_t length = 0;
        if (!read_packet_length(&input, &length))
            return false;
        // The flush packet, which ends the list.
        if (length == 0)
            return true;
        if (length < LENGTH_DIGITS)
            return false;
        Cursor packet = cursor_take(&input, length - LENGTH_DIGITS);
        if (packet.failed)
            return false;
        // The capabilities come after a NUL, and so fall away.
        AUTO_FREE char *line = string_format("%.*s", (int)packet.left, packet.bytes);
        if (text_ends_with(line, "\n"))
            line[strlen(line) - 1] = '\0';
        if (text_starts_with(line, "shallow "))
            continue;
        char *change = describe_command(line);
        if (!change)
            return false;
        list_adopt(changes, change);
    }
}
