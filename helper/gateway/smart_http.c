#include "helper/gateway/smart_http.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "helper/gateway/cursor.h"
#include "helper/gateway/target.h"
#include "lib/base/text.h"

#define HEXADECIMAL "0123456789abcdef"

bool smart_http_reaches(const char *repository, const char *method, const char *path) {
    static const char *const requests[] = {"GET /info/refs", "POST /git-upload-pack", "POST /git-receive-pack"};
    size_t length = strlen(repository) - (text_ends_with(repository, ".git") ? strlen(".git") : 0);
    if (strncmp(path, repository, length) != 0)
        return false;
    path += length + (text_starts_with(path + length, ".git") ? strlen(".git") : 0);
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        if (target_matches_rule(requests[i], method, path))
            return true;
    return false;
}

bool smart_http_is_push(const char *method, const char *path) {
    AUTO_FREE char *decoded = target_decode_path(path);
    return strcmp(method, "GET") != 0 && strcasestr(decoded, "/git-receive-pack");
}

// "OLD NEW NAME", where an ID of zeros stands for no commit.
static char *describe_command(const char *line) {
    size_t width = strspn(line, HEXADECIMAL);
    if ((width != 40 && width != 64) || line[width] != ' ')
        return NULL;
    const char *new_id = line + width + 1;
    if (strspn(new_id, HEXADECIMAL) != width || new_id[width] != ' ')
        return NULL;
    const char *name = new_id + width + 1;
    if (strspn(new_id, "0") == width)
        return string_format("delete %s", name);
    return strspn(line, "0") == width ? string_format("create %s at %.12s", name, new_id)
                                      : string_format("update %s from %.12s to %.12s", name, line, new_id);
}

bool smart_http_parse_push(const char *bytes, size_t size, StringList *changes) {
    for (Cursor input = {bytes, size};;) {
        Cursor prefix = cursor_take(&input, 4);
        char digits[5] = "";
        memcpy(digits, prefix.bytes, prefix.left);
        if (strspn(digits, HEXADECIMAL) != 4)
            return false;
        size_t length = strtoul(digits, NULL, 16);
        if (length == 0)
            return true;
        Cursor packet = cursor_take(&input, length - 4);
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
