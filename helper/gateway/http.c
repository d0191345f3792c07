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

enum {
    MAX_CHUNK_LINE_BYTES = 1024,
    MAX_CHUNK_DIGITS = 15, // so that a size fits a signed 64-bit number
};

static bool is_token_byte(char byte) {
    return byte != '\0' && (isalnum((unsigned char)byte) || strchr("!#$%&'*+-.^_`|~", byte));
}

// The length of the token, such as a method or a header's name, that `bytes` starts with.
static size_t token_length(const char *bytes, size_t size) {
    size_t length = 0;
    while (length < size && is_token_byte(bytes[length]))
        length++;
    return length;
}

static bool has_control(const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (iscntrl((unsigned char)bytes[i]) && bytes[i] != '\t')
            return true;
    return false;
}

static size_t blank_lines_length(const char *bytes, size_t size) {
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
    size_t method_length = token_length(line, strlen(line));
    if (method_length == 0 || method_length > HTTP_MAX_METHOD_BYTES || line[method_length] != ' ')
        return http_error(error, 400, "the request does not start with a method");
    const char *target = line + method_length + 1;
    size_t target_length = strcspn(target, " \t");
    const char *version = target + target_length;
    head->is_http_1_0 = strcmp(version, " HTTP/1.0") == 0;
    bool is_http_1 = head->is_http_1_0 || strcmp(version, " HTTP/1.1") == 0;
    if (target_length == 0 || !is_http_1)
        return http_error(error, 400, "the request line is not METHOD TARGET HTTP/1.1");
    head->method = string_format("%.*s", (int)method_length, line);
    head->target = string_format("%.*s", (int)target_length, target);
    return true;
}

// A server that found the body's end elsewhere would take the rest for a request that nothing has judged. So there may
// be only one of these headers, in its plainest form.
static bool note_framing(HttpHead *head, const char *name, const char *value, Error *error) {
    bool is_length = strcasecmp(name, "content-length") == 0;
    bool is_coding = strcasecmp(name, "transfer-encoding") == 0;
    if (!is_length && !is_coding)
        return true;
    if (head->has_length || head->chunked)
        return http_error(error, 400, "the request gives its length twice");
    if (is_length) {
        if (!units_parse_count(value, 0, INT64_MAX, &head->length, error))
            return http_error(error, 400, "Content-Length is not a number");
        head->has_length = true;
        return true;
    }
    if (head->is_http_1_0 || strcasecmp(value, "chunked") != 0)
        return http_error(error, 400, "the only Transfer-Encoding is chunked, in HTTP/1.1");
    head->chunked = true;
    return true;
}

static char *trim_blanks(char *text) {
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length > 0 && isblank((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

static bool parse_header(char *line, HttpHead *head, Error *error) {
    size_t name_length = token_length(line, strlen(line));
    if (name_length == 0 || line[name_length] != ':')
        return http_error(error, 400, "a header is not NAME: VALUE on one line");
    if (head->names.count == HTTP_MAX_HEADERS)
        return http_error(error, 431, "the request is over the limit of 200 headers");
    line[name_length] = '\0';
    const char *name = line;
    const char *value = trim_blanks(line + name_length + 1);
    if (strcasecmp(name, "host") == 0 && http_header(head, "host"))
        return http_error(error, 400, "the request has two Host headers");
    http_add_header(head, name, value);
    return note_framing(head, name, value, error);
}

static bool parse_line(const char *start, size_t length, HttpHead *head, Error *error) {
    AUTO_FREE char *line = string_format("%.*s", (int)length, start);
    if (!head->method)
        return parse_request_line(line, head, error);
    return parse_header(line, head, error);
}

ParseResult http_parse_head(const char *bytes, size_t size, HttpHead *head, Error *error) {
    http_head_free(head);
    size_t limit = size < HTTP_MAX_HEAD_BYTES ? size : HTTP_MAX_HEAD_BYTES;
    size_t at = blank_lines_length(bytes, limit);
    while (at < limit) {
        const char *start = bytes + at;
        const char *newline = memchr(start, '\n', limit - at);
        size_t length = newline ? (size_t)(newline - start) : limit - at;
        at += length + 1;
        if (length > 0 && start[length - 1] == '\r')
            length--;
        // An unfinished line is checked too, so that another protocol is refused at once.
        if (has_control(start, length)) {
            http_error(error, 400, "the request's head holds a control character");
            return PARSE_BAD;
        }
        if (!newline)
            break;
        if (length == 0 && head->method) {
            head->size = at;
            return PARSE_DONE;
        }
        if (!parse_line(start, length, head, error))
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

size_t http_header_count(const HttpHead *head, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < head->names.count; i++)
        if (strcasecmp(head->names.items[i], name) == 0)
            count++;
    return count;
}

void http_add_header(HttpHead *head, const char *name, const char *value) {
    list_add(&head->names, name);
    list_add(&head->values, value);
}

bool http_has_body(const HttpHead *head) {
    return head->chunked || head->length > 0;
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

bool http_is_last_request(const HttpHead *head) {
    return head->is_http_1_0 || http_header_lists(head, "connection", "close");
}

bool http_is_trace(const HttpHead *head) {
    return strcasecmp(head->method, "TRACE") == 0 || strcasecmp(head->method, "TRACK") == 0;
}

bool http_is_from_git(const HttpHead *head) {
    const char *agent = http_header(head, "user-agent");
    return agent && text_starts_with(agent, "git/");
}

bool http_name_in(const char *name, const char *const *names) {
    for (; *names; names++)
        if (strcasecmp(*names, name) == 0)
            return true;
    return false;
}

static unsigned hex_digit_value(unsigned char digit) {
    return (unsigned)(isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10);
}

// The line is SIZE[;EXTENSIONS] and CRLF, with the size in hexadecimal.
ParseResult http_parse_chunk_line(const char *bytes, size_t size, uint64_t *length, size_t *used) {
    const char *newline = memchr(bytes, '\n', size < MAX_CHUNK_LINE_BYTES ? size : MAX_CHUNK_LINE_BYTES);
    if (!newline)
        return size < MAX_CHUNK_LINE_BYTES ? PARSE_MORE : PARSE_BAD;
    *used = (size_t)(newline - bytes) + 1;
    *length = 0;
    size_t digits = 0;
    // The newline stops this, at the latest.
    for (; isxdigit((unsigned char)bytes[digits]); digits++) {
        if (digits == MAX_CHUNK_DIGITS)
            return PARSE_BAD;
        *length = *length * 16 + hex_digit_value((unsigned char)bytes[digits]);
    }
    if (digits == 0 || newline[-1] != '\r')
        return PARSE_BAD;
    size_t text_length = *used - strlen("\r\n");
    if (has_control(bytes, text_length))
        return PARSE_BAD;
    if (digits < text_length && bytes[digits] != ';')
        return PARSE_BAD;
    return PARSE_DONE;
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

// White space, "HTTP/", and any version but 2, whose preface is not a request.
static bool starts_with_version(const char *bytes, size_t size) {
    static const char name[] = "HTTP/";
    size_t version_at = 1 + strlen(name);
    if (size <= version_at || !isspace((unsigned char)bytes[0]))
        return false;
    return strncasecmp(bytes + 1, name, strlen(name)) == 0 && bytes[version_at] != '2';
}

// This is as lenient as the most lenient server, so that what any of them would serve goes to the strict parser.
ParseResult http_recognise(const char *bytes, size_t size) {
    size_t at = 0;
    while (at < size && isspace((unsigned char)bytes[at]))
        at++;
    size_t method_length = token_length(bytes + at, size - at);
    if (method_length > HTTP_MAX_METHOD_BYTES)
        return PARSE_BAD;
    at += method_length;
    if (at == size)
        return PARSE_MORE;
    if (method_length == 0 || !isblank((unsigned char)bytes[at]))
        return PARSE_BAD;
    for (; at < size; at++) {
        if (starts_with_version(bytes + at, size - at))
            return PARSE_DONE;
        if (bytes[at] == '\n' || bytes[at] == '\0')
            return PARSE_BAD;
    }
    return PARSE_MORE;
}
