// The head of an HTTP/1 request, read strictly: what two servers might frame differently is refused.
// Nothing here does input or output.
#pragma once

#include "lib/base/list.h"

#define AUTO_HEAD AUTO(http_head_free)

enum { HTTP_MAX_HEAD_BYTES = 64 << 10, HTTP_MAX_HEADERS = 200, HTTP_MAX_METHOD_BYTES = 32 };

// PARSE_MORE means that more bytes are needed to tell.
typedef enum { PARSE_DONE, PARSE_MORE, PARSE_BAD } ParseResult;

typedef struct {
    char *method, *target;
    bool is_http_1_0;
    StringList names, values; // of the headers, in order
    bool chunked, has_length;
    uint64_t length; // of the body, if `has_length`
    size_t size;     // of the head in the input
} HttpHead;

// In the gateway an error's code is the HTTP status to answer with. Returns false.
PRINTF_LIKE(3) bool http_error(Error *error, int status, const char *format, ...);

// `head` must be freed whatever the result.
ParseResult http_parse_head(const char *bytes, size_t size, HttpHead *head, Error *error);
void http_head_free(HttpHead *head);
// The first header of that name, or NULL.
const char *http_header(const HttpHead *head, const char *name);
size_t http_header_count(const HttpHead *head, const char *name);
void http_add_header(HttpHead *head, const char *name, const char *value);
bool http_has_body(const HttpHead *head);
// Whether a header of that name lists `word` among its comma-separated values.
bool http_header_lists(const HttpHead *head, const char *name, const char *word);
// Whether the client wants the connection closed after this request.
bool http_is_last_request(const HttpHead *head);
// Whether the method is one whose reply repeats the request, with any credentials in it.
bool http_is_trace(const HttpHead *head);
bool http_is_from_git(const HttpHead *head);
// Whether `name` is in a NULL-terminated list, in any letter case.
bool http_name_in(const char *name, const char *const *names);
// The line that starts a chunk. `length` is that of the chunk's data, and `used` that of the line.
ParseResult http_parse_chunk_line(const char *bytes, size_t size, uint64_t *length, size_t *used);
// An empty chunk ends a body.
void http_append_chunk(Buffer *text, const char *bytes, size_t size);
// The USER:PASSWORD in a value such as "Basic dXNlcjpwdw==", or NULL.
char *http_decode_basic(const char *value);
// PARSE_DONE if a server might take the first line for an HTTP/1 request, and PARSE_BAD if none would.
ParseResult http_recognise(const char *bytes, size_t size);
