#include "helper/gateway/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "helper/gateway/client_tls.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/json.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

enum { READ_BYTES = 16 << 10, LINGER_MS = 1000, MAX_STATUS_TEXT_BYTES = 400 };

void client_free(Client *client) {
    client_tls_free(client);
    buffer_free(&client->pending);
    buffer_free(&client->outgoing);
}

bool client_receive(Client *client, int64_t deadline) {
    // The socket blocks, so with no deadline the read itself waits.
    if (deadline != NO_DEADLINE && !descriptor_wait(client->fd, POLLIN, deadline))
        return false;
    Buffer *received = client->tls ? &client->encrypted : &client->pending;
    errno = 0;
    ssize_t count = read(client->fd, buffer_reserve(received, READ_BYTES), READ_BYTES);
    buffer_commit(received, count > 0 ? (size_t)count : 0);
    return count > 0;
}

bool client_read_more(Client *client, int64_t deadline) {
    if (!client->tls)
        return client_receive(client, deadline);
    size_t before = client->pending.length;
    for (;;) {
        bool may_bring_more = client_tls_decrypt(client);
        if (client->pending.length > before)
            return true;
        if (!may_bring_more)
            return false;
        if (!client_receive(client, deadline))
            return false;
    }
}

bool client_read_head(Client *client, HttpHead *head, Error *error) {
    int64_t deadline = clock_now_ms() + CLIENT_HEAD_TIMEOUT_MS;
    for (;;) {
        ParseResult result = http_parse_head(buffer_text(&client->pending), client->pending.length, head, error);
        if (result == PARSE_BAD)
            return false;
        if (result == PARSE_DONE)
            break;
        if (!client_read_more(client, deadline))
            return http_error(error, errno == ETIMEDOUT ? 408 : 400, "the request's head did not end within 10s");
    }
    buffer_consume(&client->pending, head->size);
    return true;
}

bool client_queue(Client *client, const void *bytes, size_t size) {
    if (client->tls)
        return client_tls_encrypt(client, bytes, size);
    buffer_append(&client->outgoing, bytes, size);
    return true;
}

bool client_flush(Client *client) {
    bool is_sent = descriptor_write_all(client->fd, client->outgoing.data, client->outgoing.length);
    // It holds nothing secret, so it need not be wiped.
    client->outgoing.length = 0;
    return is_sent;
}

bool client_flush_some(Client *client) {
    if (client->outgoing.length == 0)
        return true;
    ssize_t count = send(client->fd, client->outgoing.data, client->outgoing.length, MSG_DONTWAIT);
    if (count < 0)
        return errno == EAGAIN;
    buffer_consume(&client->outgoing, (size_t)count);
    return true;
}

void client_finish_sending(Client *client) {
    if (client->tls)
        client_tls_close(client);
    client_flush(client);
    shutdown(client->fd, SHUT_WR);
}

void client_cut_off(Client *client) {
    client->is_cut_off = true;
    tcp_reset_on_close(client->fd);
}

bool client_send_text(Client *client, const char *text) {
    if (!client_queue(client, text, strlen(text)))
        return false;
    return client_flush(client);
}

void client_send_last_reply(Client *client, const char *status, const char *headers, const char *body) {
    AUTO_FREE char *reply = string_format("HTTP/1.1 %s\r\n%sContent-Length: %zu\r\nConnection: close\r\n\r\n%s", status,
                                          headers, strlen(body), body);
    client_send_text(client, reply);
    // Closing with input unread would reset the connection, and the client might never see the reply. So the input is
    // read and dropped for a moment.
    client_finish_sending(client);
    int64_t deadline = clock_now_ms() + LINGER_MS;
    while (clock_now_ms() < deadline) {
        if (!client_read_more(client, deadline))
            break;
        buffer_consume(&client->pending, client->pending.length);
    }
}

// The message goes in the status line too, since that is the most that clients show of a refused CONNECT.
static char *write_status(const Error *error) {
    char *status = string_format("%d sandvault: %.*s", error->code, MAX_STATUS_TEXT_BYTES, error->message);
    // The message may quote the request, and a line end here would start a header.
    for (char *at = status; *at; at++)
        if (*at < ' ' || *at > '~')
            *at = ' ';
    return status;
}

static const char *challenge_for(int status) {
    if (status == 407)
        return "Proxy-Authenticate: Basic realm=\"sandvault\"\r\n";
    if (status == 401)
        return "WWW-Authenticate: Basic realm=\"sandvault\"\r\n";
    return "";
}

static char *write_json_error(const Error *error) {
    AUTO_FREE char *message = string_format("sandvault: %s", error->message);
    const char *type = error->code == 403 ? "permission_error" : "api_error";
    AUTO_JSON *document = json_pack("{ss s{ss si so}}", "type", "error", "error", "type", type, "code", error->code,
                                    "message", json_from_bytes(message, strlen(message)));
    return json_dumps(document, JSON_COMPACT);
}

void client_refuse(Client *client, const Error *error, bool as_json) {
    AUTO_FREE char *status = write_status(error);
    const char *content_type = as_json ? "application/json" : "text/plain; charset=utf-8";
    AUTO_FREE char *headers = string_format("Content-Type: %s\r\n%s", content_type, challenge_for(error->code));
    AUTO_FREE char *body = as_json ? write_json_error(error) : NULL;
    if (!body)
        body = string_format("sandvault: %s\n", error->message);
    client_send_last_reply(client, status, headers, body);
}
