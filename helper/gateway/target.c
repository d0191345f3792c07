#include "helper/gateway/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"

enum { ESCAPE_BYTES = 3 }; // as in "%2F"

// The host is the first `length` bytes of `start`, which lies in the request line.
static bool parse_absolute(const char *start, size_t length, Target *target, Error *error) {
    target->is_absolute = true;
    target->rest = start + length;
    AUTO_FREE char *authority = string_format("%.*s", (int)length, start);
    return host_split(authority, target->endpoint.host, &target->endpoint.port, error);
}

bool target_parse(const HttpHead *head, Target *target, Error *error) {
    static const char scheme[] = "http://";
    bool is_connect = strcmp(head->method, "CONNECT") == 0;
    *target = (Target){.endpoint.port = is_connect ? 443 : 80, .rest = head->target};
    if (is_connect)
        return parse_absolute(head->target, strlen(head->target), target, error);
    if (head->target[0] == '/' || strcmp(head->target, "*") == 0) {
        const char *host = http_header(head, "host");
        if (!host)
            return true;
        return host_split(host, target->endpoint.host, &target->endpoint.port, error);
    }
    if (strncasecmp(head->target, scheme, strlen(scheme)) != 0)
        return error_set(error, "the request's target is not an http:// URL; for https, use CONNECT");
    const char *authority = head->target + strlen(scheme);
    return parse_absolute(authority, strcspn(authority, "/?"), target, error);
}

char *endpoint_format(const Endpoint *endpoint, uint16_t usual_port) {
    AUTO_FREE char *host = string_format(strchr(endpoint->host, ':') ? "[%s]" : "%s", endpoint->host);
    if (endpoint->port == usual_port)
        return TAKE(host);
    return string_format("%s:%u", host, endpoint->port);
}

char *endpoint_format_origin(const Endpoint *endpoint, bool tls) {
    AUTO_FREE char *authority = endpoint_format(endpoint, tls ? 443 : 80);
    return string_format("%s://%s", tls ? "https" : "http", authority);
}

bool endpoint_equals(const Endpoint *first, const Endpoint *second) {
    return first->port == second->port && strcmp(first->host, second->host) == 0;
}

bool endpoint_is_loopback(const Endpoint *endpoint) {
    if (strcmp(endpoint->host, "localhost") == 0)
        return true;
    Address address;
    if (!address_parse(endpoint->host, &address))
        return false;
    return address_is_loopback(&address);
}

// The byte that "%XX" stands for, or -1.
static int escaped_byte(const char *text) {
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}

// Each escape is decoded as soon as it is whole. Its byte may finish another, as in "%2%65", so one pass is enough.
char *target_decode_path(const char *path) {
    char *decoded = memory_allocate(strlen(path) + 1, 1);
    size_t length = 0;
    for (; *path; path++) {
        decoded[length++] = *path;
        while (length >= ESCAPE_BYTES) {
            int byte = escaped_byte(decoded + length - ESCAPE_BYTES);
            if (byte < 0)
                break;
            length -= ESCAPE_BYTES;
            decoded[length++] = (char)(byte == 0 ? 1 : byte);
        }
    }
    decoded[length] = '\0';
    return decoded;
}

bool target_could_climb(const char *path) {
    AUTO_FREE char *decoded = target_decode_path(path);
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
        int byte = escaped_byte(segment + at);
        if (byte < 0)
            return false;
        text_append(normal, is_unreserved(byte) ? "%c" : "%%%02X", byte);
        at += ESCAPE_BYTES;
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

char *target_normalise_path(const char *path) {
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
    if (target_could_climb(buffer_text(&normal)))
        return NULL;
    return string_copy(buffer_text(&normal));
}

// On a mismatch, the last star takes one more character, and matching resumes after it.
static bool matches_stars(const char *pattern, const char *text) {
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

bool target_matches_rule(const char *rule, const char *method, const char *path) {
    if (rule[0] == '/')
        return matches_stars(rule, path);
    size_t length = strcspn(rule, " ");
    bool method_matches = rule[0] == '*' || (strlen(method) == length && strncmp(rule, method, length) == 0);
    if (!method_matches || rule[length] != ' ')
        return false;
    return matches_stars(rule + length + 1, path);
}
