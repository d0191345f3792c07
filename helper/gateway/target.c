#include "helper/gateway/target.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"

bool target_parse(const HttpHead *head, Target *target, Error *error) {
    static const char scheme[] = "http://";
    bool tunnel = strcmp(head->method, "CONNECT") == 0;
    *target = (Target){.endpoint.port = tunnel ? 443 : 80, .rest = head->target};
    if (!tunnel && (head->target[0] == '/' || strcmp(head->target, "*") == 0)) {
        const char *host = http_header(head, "host");
        return !host || host_split(host, target->endpoint.host, &target->endpoint.port, error);
    }
    if (!tunnel && strncasecmp(head->target, scheme, strlen(scheme)) != 0)
        return error_set(error, "the request's target is not an http:// URL; for https, use CONNECT");
    const char *start = head->target + (tunnel ? 0 : strlen(scheme));
    target->absolute = true;
    target->rest = start + strcspn(start, tunnel ? "" : "/?");
    AUTO_FREE char *authority = string_format("%.*s", (int)(target->rest - start), start);
    return host_split(authority, target->endpoint.host, &target->endpoint.port, error);
}

char *endpoint_format(const Endpoint *endpoint, uint16_t usual_port) {
    AUTO_FREE char *host = string_format(strchr(endpoint->host, ':') ? "[%s]" : "%s", endpoint->host);
    return endpoint->port == usual_port ? TAKE(host) : string_format("%s:%u", host, endpoint->port);
}

bool endpoint_equals(const Endpoint *first, const Endpoint *second) {
    return first->port == second->port && strcmp(first->host, second->host) == 0;
}

bool endpoint_is_loopback(const Endpoint *endpoint) {
    Address address;
    return strcmp(endpoint->host, "localhost") == 0 ||
           (address_parse(endpoint->host, &address) && address_is_loopback(&address));
}

// The byte that "%XX" stands for, or -1.
static int escaped_byte(const char *text) {
    if (text[0] != '%' || !isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}

char *target_decode_path(const char *path) {
    char *decoded = memory_allocate(strlen(path) + 1, 1);
    for (size_t length = 0; *path; path++) {
        decoded[length++] = *path;
        for (int byte; length >= 3 && (byte = escaped_byte(decoded + length - 3)) >= 0; length -= 2) {
            decoded[length - 3] = (char)(byte ? byte : 1);
            decoded[length - 2] = decoded[length - 1] = '\0';
        }
    }
    return decoded;
}

bool target_could_climb(const char *path) {
    AUTO_FREE char *decoded = target_decode_path(path);
    for (const char *at = decoded; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return true;
        if (strchr("/\\", at[0]) && at[1] == '.' && at[2] == '.' && strchr("/\\;?# ", at[3]))
            return true;
    }
    return false;
}

static bool append_segment(Buffer *normal, const char *segment, size_t size) {
    for (size_t i = 0; i < size; i++) {
        int byte = escaped_byte(segment + i);
        if ((segment[i] == '%' && byte < 0) || strchr("\\#", segment[i]))
            return false;
        if (byte < 0)
            text_append(normal, segment[i] & 0x80 ? "%%%02X" : "%c", (unsigned char)segment[i]);
        else
            text_append(normal, byte && (isalnum(byte) || strchr("-._~", byte)) ? "%c" : "%%%02X", byte);
        i += byte < 0 ? 0 : 2;
    }
    return true;
}

char *target_normalise_path(const char *path) {
    AUTO_BUFFER Buffer normal = {0};
    bool folder = true;
    for (const char *at = path;; at++) {
        size_t size = strcspn(at, "/?");
        AUTO_BUFFER Buffer segment = {0};
        if (!append_segment(&segment, at, size))
            return NULL;
        bool up = strcmp(buffer_text(&segment), "..") == 0;
        folder = up || size == 0 || strcmp(buffer_text(&segment), ".") == 0;
        while (up && normal.length && normal.data[--normal.length] != '/')
            continue;
        text_append(&normal, "%s%s", folder ? "" : "/", folder ? "" : buffer_text(&segment));
        at += size;
        if (*at != '/')
            break;
    }
    buffer_append_text(&normal, folder ? "/" : "");
    return target_could_climb(buffer_text(&normal)) ? NULL : string_copy(buffer_text(&normal));
}

static bool matches_stars(const char *pattern, const char *text) {
    const char *after_star = NULL, *resume = NULL;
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
    return !pattern[strspn(pattern, "*")];
}

bool target_matches_rule(const char *rule, const char *method, const char *path) {
    if (rule[0] == '/')
        return matches_stars(rule, path);
    size_t length = strcspn(rule, " ");
    bool method_matches = rule[0] == '*' || (strlen(method) == length && strncmp(rule, method, length) == 0);
    return method_matches && rule[length] && matches_stars(rule + length + 1, path);
}
