#include "helper/gateway/http.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { LONGEST_CHUNK_LINE = 1024, MOST_CHUNK_DIGITS = 15 };

static size_t token_length(const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && bytes[length] &&
           (isalnum((unsigned char)bytes[length]) || strchr("!#$%&'*+-.^_`|~", bytes[length])))
        length++;
    return length;
}

static bool has_control(const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)bytes[i]) && bytes[i] != '\t')
            return true;
    return false;
}

static size_t blank_lines(const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && (bytes[length] == '\r' || bytes[length] == '\n'))
        length++;
    return length;
}

bool http_error(Error *error, int status, const char *format, ...) {
    Error next = {.code = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(next.message, sizeof next.message, format, arguments);
    va_end(arguments);
    *error = next;
    return false;
}

static bool parse_request_line(const char *line, HttpHead *head, Error *error) {
    size_t method = token_length(line, strlen(line));
    if (method == 0 || method > HTTP_MAX_METHOD_BYTES || line[method] != ' ')
        return http_error(error, 400, "the request does not start with a method");
    const char *target = line + method + 1, *version = target + strcspn(target, " \t");
    head->old = strcmp(version, " HTTP/1.0") == 0;
    if (version == target || (!head->old && strcmp(version, " HTTP/1.1") != 0))
        return http_error(error, 400, "the request line is not METHOD TARGET HTTP/1.1");
    head->method = string_format("%.*s", (int)method, line);
    head->target = string_format("%.*s", (int)(version - target), target);
    return true;
}

static bool note_framing(HttpHead *head, const char *name, const char *value, Error *error) {
    bool length = strcasecmp(name, "content-length") == 0, coding = strcasecmp(name, "transfer-encoding") == 0;
    if ((length || coding) && (head->has_length || head->chunked))
        return http_error(error, 400, "the request gives its length twice");
    if (length && !units_parse_count(value, 0, INT64_MAX, &head->length, error))
        return http_error(error, 400, "Content-Length is not a number");
    if (coding && (head->old || strcasecmp(value, "chunked") != 0))
        return http_error(error, 400, "the only Transfer-Encoding is chunked, in HTTP/1.1");
    head->has_length |= length;
    head->chunked |= coding;
    return true;
}

static bool parse_header(char *line, HttpHead *head, Error *error) {
    size_t name = token_length(line, strlen(line));
    if (name == 0 || line[name] != ':')
        return http_error(error, 400, "a header is not NAME: VALUE on one line");
    if (head->names.count == HTTP_MAX_HEADERS)
        return http_error(error, 431, "the request is over the limit of 200 headers");
    line[name] = '\0';
    char *value = line + name + 1;
    value += strspn(value, " \t");
    for (size_t end = strlen(value); end > 0 && isblank((unsigned char)value[end - 1]);)
        value[--end] = '\0';
    if (strcasecmp(line, "host") == 0 && http_header(head, "host"))
        return http_error(error, 400, "the request has two Host headers");
    list_add(&head->names, line);
    list_add(&head->values, value);
    return note_framing(head, line, value, error);
}

ParseResult http_parse_head(const char *bytes, size_t size, HttpHead *head, Error *error) {
    http_head_free(head);
    size_t limit = size < HTTP_MAX_HEAD_BYTES ? size : HTTP_MAX_HEAD_BYTES;
    for (size_t at = blank_lines(bytes, limit); at < limit;) {
        const char *start = bytes + at, *end = memchr(start, '\n', limit - at);
        size_t length = end ? (size_t)(end - start) : limit - at;
        at += length + 1;
        length -= length > 0 && start[length - 1] == '\r';
        if (has_control(start, length)) {
            http_error(error, 400, "the request's head holds a control character");
            return PARSE_BAD;
        }
        if (!end)
            break;
        if (length == 0 && head->method) {
            head->size = at;
            return PARSE_DONE;
        }
        AUTO_FREE char *line = string_format("%.*s", (int)length, start);
        if (!(head->method ? parse_header(line, head, error) : parse_request_line(line, head, error)))
            return PARSE_BAD;
    }
    if (size < HTTP_MAX_HEAD_BYTES)
        return PARSE_MORE;
    http_error(error, 431, "the request's head is over the limit of 64K");
    return PARSE_BAD;
}

void http_head_free(HttpHead *head) {
    free(head->method);
    free(head->target);
    list_free(&head->names);
    list_free(&head->values);
    *head = (HttpHead){0};
}

const char *http_header(const HttpHead *head, const char *name) {
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], name) == 0)
            return head->values.items[i];
    return NULL;
}

bool http_header_lists(const HttpHead *head, const char *name, const char *word) {
    for (size_t i = 0; i < head->names.count; i++) {
        if (strcasecmp(head->names.items[i], name) != 0)
            continue;
        for (const char *at = head->values.items[i]; *at; at += strspn(at, ", \t")) {
            size_t length = strcspn(at, ", \t");
            if (length == strlen(word) && strncasecmp(at, word, length) == 0)
                return true;
            at += length;
        }
    }
    return false;
}

bool http_name_in(const char *name, const char *const *names) {
    while (*names && strcasecmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

ParseResult http_parse_chunk_line(const char *bytes, size_t size, uint64_t *length, size_t *used) {
    const char *end = memchr(bytes, '\n', size < LONGEST_CHUNK_LINE ? size : LONGEST_CHUNK_LINE);
    if (!end)
        return size < LONGEST_CHUNK_LINE ? PARSE_MORE : PARSE_BAD;
    *used = (size_t)(end - bytes) + 1;
    size_t digits = 0;
    for (*length = 0; digits <= MOST_CHUNK_DIGITS && isxdigit((unsigned char)bytes[digits]); digits++)
        *length = *length << 4 | (uint64_t)((bytes[digits] & 15) + (bytes[digits] > '9' ? 9 : 0));
    if (digits == 0 || digits > MOST_CHUNK_DIGITS || end[-1] != '\r' || has_control(bytes, *used - 2))
        return PARSE_BAD;
    return digits == *used - 2 || bytes[digits] == ';' ? PARSE_DONE : PARSE_BAD;
}

void http_append_chunk(Buffer *text, const char *bytes, size_t size) {
    text_append(text, "%zx\r\n", size);
    buffer_append(text, bytes, size);
    buffer_append_text(text, "\r\n");
}

char *http_decode_basic(const char *value) {
    static const char scheme[] = "Basic ";
    if (!value || strncasecmp(value, scheme, strlen(scheme)) != 0)
        return NULL;
    value += strlen(scheme);
    return base64_decode(value + strspn(value, " "));
}

ParseResult http_recognise(const char *bytes, size_t size) {
    size_t at = 0;
    while (at < size && isspace((unsigned char)bytes[at]))
        at++;
    size_t method = token_length(bytes + at, size - at);
    at += method;
    if (method > HTTP_MAX_METHOD_BYTES || (at < size && (method == 0 || !isblank((unsigned char)bytes[at]))))
        return PARSE_BAD;
    for (; at < size; at++) {
        if (size - at >= 7 && isspace((unsigned char)bytes[at]) && strncasecmp(bytes + at + 1, "HTTP/", 5) == 0 &&
            bytes[at + 6] != '2')
            return PARSE_DONE;
        if (bytes[at] == '\n' || bytes[at] == '\0')
            return PARSE_BAD;
    }
    return PARSE_MORE;
}
