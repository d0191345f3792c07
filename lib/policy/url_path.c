#include "lib/policy/url_path.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/percent.h"
#include "lib/base/text.h"

// Each escape is decoded as soon as it is whole. Its byte may finish another, as in "%2%65", so one pass is enough.
char *url_path_decode(const char *path) {
    char *decoded = memory_allocate(strlen(path) + 1, 1);
    size_t length = 0;
    for (; *path; path++) {
        decoded[length++] = *path;
        while (length >= PERCENT_ESCAPE_BYTES) {
            int byte = percent_escaped_byte(decoded + length - PERCENT_ESCAPE_BYTES);
            if (byte < 0)
                break;
            length -= PERCENT_ESCAPE_BYTES;
            decoded[length++] = (char)(byte == 0 ? 1 : byte);
        }
    }
    decoded[length] = '\0';
    return decoded;
}

bool url_path_could_climb(const char *path) {
    AUTO_FREE char *decoded = url_path_decode(path);
    for (const char *at = decoded; *at; at++) {
        // A server may drop a control character, or end the path at it.
        if (iscntrl((unsigned char)*at))
            return true;
        bool starts_with_dots = strchr("/\\", at[0]) && text_starts_with(at + 1, "..");
        // Each of these ends a segment for some server. strchr also finds the NUL at the path's end.
        if (starts_with_dots && strchr("/\\;?# ", at[3]))
            return true;
    }
    return false;
}

static bool is_unreserved(int byte) {
    return byte != 0 && (isalnum(byte) || strchr("-._~", byte));
}

// Decodes the escapes that are needless, and spells the others in capitals. False for a broken escape, and for the
// characters that servers disagree on.
static bool normalise_segment(const char *segment, size_t size, Buffer *normal) {
    size_t at = 0;
    while (at < size) {
        unsigned char character = (unsigned char)segment[at];
        if (character == '\\' || character == '#')
            return false;
        if (character != '%') {
            text_append(normal, isascii(character) ? "%c" : "%%%02X", character);
            at++;
            continue;
        }
        int byte = percent_escaped_byte(segment + at);
        if (byte < 0)
            return false;
        text_append(normal, is_unreserved(byte) ? "%c" : "%%%02X", byte);
        at += PERCENT_ESCAPE_BYTES;
    }
    return true;
}

static void drop_last_segment(Buffer *path) {
    while (path->length > 0) {
        path->length--;
        bool was_slash = path->data[path->length] == '/';
        path->data[path->length] = '\0';
        if (was_slash)
            return;
    }
}

char *url_path_normalise(const char *path) {
    AUTO_BUFFER Buffer normal = {0};
    bool names_folder = true; // so far: the last segment was empty, "." or ".."
    for (;;) {
        size_t size = strcspn(path, "/?");
        AUTO_BUFFER Buffer segment = {0};
        if (!normalise_segment(path, size, &segment))
            return NULL;
        const char *name = buffer_text(&segment);
        bool goes_up = strcmp(name, "..") == 0;
        names_folder = goes_up || size == 0 || strcmp(name, ".") == 0;
        if (goes_up)
            drop_last_segment(&normal);
        else if (!names_folder)
            text_append(&normal, "/%s", name);
        if (path[size] != '/')
            break;
        path += size + 1;
    }
    if (names_folder)
        buffer_append_text(&normal, "/");
    if (url_path_could_climb(buffer_text(&normal)))
        return NULL;
    return string_copy(buffer_text(&normal));
}

// On a mismatch, the last star takes one more character, and matching resumes after it.
bool url_path_matches(const char *pattern, const char *text) {
    const char *after_star = NULL;
    const char *resume = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            resume = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++resume;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

bool url_path_matches_rule(const char *rule, const char *method, const char *path) {
    if (rule[0] == '/')
        return url_path_matches(rule, path);
    size_t length = strcspn(rule, " ");
    bool method_matches = rule[0] == '*' || (strlen(method) == length && strncmp(rule, method, length) == 0);
    if (!method_matches || rule[length] != ' ')
        return false;
    return url_path_matches(rule + length + 1, path);
}
