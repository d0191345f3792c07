#include "helper/gateway/inspect.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "helper/gateway/broker.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/client_tls.h"
#include "helper/gateway/tunnel.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#define HTTP_2_PREFACE "PRI * HTTP/2"

enum { MAX_REMEMBERED_HOSTS = 256 };

// The hosts for which some client has accepted the session's authority, and made a request.
static pthread_mutex_t served_lock = PTHREAD_MUTEX_INITIALIZER;
static StringList served_hosts;
static atomic_int awaiting_count; // of the threads in await_first_request

static void remember_served(const char *host) {
    pthread_mutex_lock(&served_lock);
    if (served_hosts.count < MAX_REMEMBERED_HOSTS)
        list_add_unique(&served_hosts, host);
    pthread_mutex_unlock(&served_lock);
}

static bool was_served(const char *host) {
    pthread_mutex_lock(&served_lock);
    bool is_known = list_contains(&served_hosts, host);
    pthread_mutex_unlock(&served_lock);
    return is_known;
}

// `problem` follows "a program".
static void report_unfit_client(const Endpoint *endpoint, const char *problem) {
    AUTO_FREE char *rule = host_rule_for(endpoint->host, endpoint->port);
    AUTO_FREE char *reason = string_format("the gateway reads the requests to %s, but a program %s; to leave them "
                                           "unread, add \"%s\" to network.tunnel",
                                           rule, problem, rule);
    channel_report_denial(&(Denial){.endpoint = endpoint}, reason);
}

// A client that pins a certificate hangs up without a word. So does one that opened a spare connection, but that one
// has used another.
static void report_silent_client(const Endpoint *endpoint) {
    if (!was_served(endpoint->host))
        report_unfit_client(endpoint, "hung up before its request, as one does that pins a certificate");
}

static void report_failure(const Endpoint *endpoint, const Error *error) {
    AUTO_FREE char *reason = string_format("a connection to %s was cut off: %s", endpoint->host, error->message);
    channel_report_denial(&(Denial){.endpoint = endpoint}, reason);
}

static bool check_hello(Client *client, const Endpoint *endpoint, Error *error) {
    char named[HOST_SIZE];
    if (!tunnel_read_hello(client, named))
        return error_set(error, "its TLS hello is malformed or unfinished");
    if (named[0] && strcmp(named, endpoint->host) != 0)
        return error_set(error, "its TLS hello names another host, %s", named);
    return true;
}

static bool shake_hands(Client *client, const Endpoint *endpoint) {
    int64_t deadline = clock_now_ms() + CLIENT_HEAD_TIMEOUT_MS;
    Error error = {0};
    HandshakeResult result = HANDSHAKE_MORE;
    for (;;) {
        result = client_tls_shake_hands(client, &error);
        client_flush(client);
        if (result != HANDSHAKE_MORE || clock_now_ms() >= deadline || !client_receive(client, deadline))
            break;
    }
    AUTO_FREE char *refusal =
        string_format("refused the session's certificate or its TLS (%s), as one does that pins", error.message);
    if (result == HANDSHAKE_MORE)
        report_silent_client(endpoint);
    else if (result == HANDSHAKE_NO_HTTP_1)
        report_unfit_client(endpoint, "needs HTTP/2, or another protocol than HTTP/1");
    else if (result == HANDSHAKE_FAILED)
        report_unfit_client(endpoint, refusal);
    return result == HANDSHAKE_DONE;
}

static bool start_tls(Client *client, const Endpoint *endpoint) {
    Error error = {0};
    if (!check_hello(client, endpoint, &error) || !client_tls_begin(client, endpoint->host, &error)) {
        report_failure(endpoint, &error);
        return false;
    }
    return shake_hands(client, endpoint);
}

static bool await_request(Client *client) {
    return client->pending.length > 0 || client_read_more(client, clock_now_ms() + CLIENT_IDLE_TIMEOUT_MS);
}

// True once a request has begun.
static bool await_first_request(Client *client, const Endpoint *endpoint) {
    if (!await_request(client))
        return false;
    if (tunnel_may_be_tls(client) && !start_tls(client, endpoint))
        return false;
    int64_t quick_end = clock_now_ms() + CLIENT_HEAD_TIMEOUT_MS;
    if (!await_request(client)) {
        if (clock_now_ms() < quick_end)
            report_silent_client(endpoint);
        return false;
    }
    if (http_recognise(client->pending.data, client->pending.length) == PARSE_BAD) {
        bool is_http_2 = text_starts_with(client->pending.data, HTTP_2_PREFACE);
        report_unfit_client(endpoint, is_http_2 ? "needs HTTP/2" : "speaks another protocol than HTTP");
        return false;
    }
    if (client->tls)
        remember_served(endpoint->host);
    return true;
}

// False if the connection cannot carry another.
static bool serve_request(Client *client, Fetcher *fetcher, const Endpoint *endpoint) {
    AUTO_HEAD HttpHead head = {0};
    Error error = {0};
    if (!client_read_head(client, &head, &error)) {
        client_refuse(client, &error, false);
        return false;
    }
    Target target;
    if (!target_parse(&head, &target, &error)) {
        error.code = 400;
        client_refuse(client, &error, false);
        return false;
    }
    return broker_serve_host(client, fetcher, &head, &target, endpoint);
}

void inspect_serve(Client *client, const Endpoint *endpoint) {
    awaiting_count++;
    bool has_request = await_first_request(client, endpoint);
    awaiting_count--;
    if (!has_request)
        return;
    AUTO(fetcher_free) Fetcher fetcher = {0};
    while (serve_request(client, &fetcher, endpoint) && await_request(client))
        continue;
    if (!client->is_cut_off)
        client_finish_sending(client);
}

bool inspect_awaits_a_first_request(void) {
    return awaiting_count > 0;
}
