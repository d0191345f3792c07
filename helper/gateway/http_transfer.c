// An ordinary request: its head and body go to libcurl, and libcurl's reply goes to reply.c.
#include <string.h>
#include <sys/ioctl.h>

#include "helper/gateway/request_headers.h"
#include "helper/gateway/transfer.h"

// More than a TLS record can take up.
enum { WHOLE_RECORD_BYTES = 17 << 10 };

// What was read ahead, and then the rest from the client.
static ssize_t read_body(Transfer *transfer, char *bytes, size_t capacity) {
    const Buffer *start = &transfer->fetch->body_start;
    if (transfer->body_position >= start->length)
        return request_body_read(&transfer->fetch->body, bytes, capacity);
    size_t left = start->length - transfer->body_position;
    size_t count = left < capacity ? left : capacity;
    memcpy(bytes, start->data + transfer->body_position, count);
    return (ssize_t)count;
}

static size_t on_read_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    ssize_t given = read_body(transfer, bytes, size * count);
    if (given < 0) {
        fetch_refuse_body(&transfer->failure);
        return CURL_READFUNC_ABORT;
    }
    transfer->body_position += (size_t)given;
    transfer->log->sent += (uint64_t)given;
    return (size_t)given;
}

// The body can be sent again only while no more has gone than was read ahead.
static int on_rewind_body(void *context, curl_off_t offset, int origin) {
    Transfer *transfer = context;
    if (offset != 0 || origin != SEEK_SET || transfer->body_position > transfer->fetch->body_start.length)
        return CURL_SEEKFUNC_FAIL;
    transfer->body_position = 0;
    return CURL_SEEKFUNC_OK;
}

// From this and the next, 0 stops the transfer.
static size_t on_reply_header(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    if (!broker_reply_take_header(&transfer->reply, bytes, size * count))
        return 0;
    return size * count;
}

// Whether libcurl will hand over more without waiting for the server.
static bool has_more_arrived(const Transfer *transfer) {
    int waiting = 0;
    return ioctl(transfer->fetcher->server, FIONREAD, &waiting) == 0 && waiting >= WHOLE_RECORD_BYTES;
}

static size_t on_reply_body(char *bytes, size_t size, size_t count, void *context) {
    Transfer *transfer = context;
    if (!broker_reply_take_body(&transfer->reply, bytes, size * count, has_more_arrived(transfer)))
        return 0;
    return size * count;
}

static struct curl_slist *add_line(struct curl_slist *lines, const char *name, const char *value) {
    // The second is libcurl's spelling of a header with no value.
    AUTO_FREE char *line = value[0] ? string_format("%s: %s", name, value) : string_format("%s;", name);
    return curl_slist_append(lines, line);
}

static struct curl_slist *build_headers(Transfer *transfer) {
    const HttpHead *head = transfer->fetch->head;
    // "Name:" keeps libcurl from adding a header of its own.
    struct curl_slist *lines = curl_slist_append(NULL, "Expect:");
    if (!http_header(head, "accept"))
        lines = curl_slist_append(lines, "Accept:");
    transfer->log->sent += strlen(head->method) + strlen(transfer->fetch->path) + strlen(transfer->fetch->query);
    AUTO_LIST StringList names = {0}, values = {0};
    request_headers_list(transfer->fetch, &names, &values);
    for (size_t i = 0; i < names.count; i++) {
        lines = add_line(lines, names.items[i], values.items[i]);
        transfer->log->sent += strlen(names.items[i]) + strlen(values.items[i]) + strlen(": \r\n");
    }
    const char *encodings = http_header(head, "accept-encoding");
    if (encodings && transfer->reply.is_verbatim)
        lines = add_line(lines, "Accept-Encoding", encodings);
    if (transfer->proxy && transfer->proxy->authorization[0]) {
        const char *line = transfer->proxy->authorization;
        AUTO_FREE char *without_line_end = string_format("%.*s", (int)strcspn(line, "\r"), line);
        lines = curl_slist_append(lines, without_line_end);
    }
    return lines;
}

// libcurl inflates whatever comes, so that it can be scrubbed. A download is asked for compressed if the client would
// have had it so. A stream is not, since a server may then hold its events back.
static const char *choose_encoding(const HttpHead *head) {
    const char *accepted = http_header(head, "accept");
    bool may_be_stream = strcmp(head->method, "GET") != 0 || (accepted && strstr(accepted, "stream"));
    bool takes_gzip = http_header_lists(head, "accept-encoding", "gzip") && !http_header(head, "range");
    return takes_gzip && !may_be_stream ? "gzip" : "identity";
}

static void set_request_options(Transfer *transfer, struct curl_slist *headers) {
    const HttpHead *head = transfer->fetch->head;
    SET_OPTION(transfer, CURLOPT_HTTPHEADER, headers);
    SET_OPTION(transfer, CURLOPT_UPLOAD, (long)(head->chunked || head->has_length));
    curl_off_t body_size = head->chunked ? -1 : (curl_off_t)head->length;
    SET_OPTION(transfer, CURLOPT_INFILESIZE_LARGE, body_size);
    if (strcmp(head->method, "HEAD") == 0)
        SET_OPTION(transfer, CURLOPT_NOBODY, 1L);
    SET_OPTION(transfer, CURLOPT_CUSTOMREQUEST, head->method);
    if (!transfer->reply.is_verbatim)
        SET_OPTION(transfer, CURLOPT_ACCEPT_ENCODING, choose_encoding(head));
}

static void set_callback_options(Transfer *transfer) {
    SET_OPTION(transfer, CURLOPT_READFUNCTION, on_read_body);
    SET_OPTION(transfer, CURLOPT_READDATA, transfer);
    SET_OPTION(transfer, CURLOPT_SEEKFUNCTION, on_rewind_body);
    SET_OPTION(transfer, CURLOPT_SEEKDATA, transfer);
    SET_OPTION(transfer, CURLOPT_HEADERFUNCTION, on_reply_header);
    SET_OPTION(transfer, CURLOPT_HEADERDATA, transfer);
    SET_OPTION(transfer, CURLOPT_WRITEFUNCTION, on_reply_body);
    SET_OPTION(transfer, CURLOPT_WRITEDATA, transfer);
}

CURLcode http_transfer_run(Transfer *transfer) {
    AUTO(transfer_release_lines) struct curl_slist *headers = build_headers(transfer);
    if (!headers)
        return CURLE_FAILED_INIT;
    set_request_options(transfer, headers);
    set_callback_options(transfer);
    return transfer_perform(transfer);
}
