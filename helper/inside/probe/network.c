#include "helper/inside/probe/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "helper/inside/probe/attempt.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

#define LOOPBACK "127.0.0.1"
#define LOOPBACK_URL "http://" LOOPBACK ":"

enum { ANSWER_TIMEOUT_MS = 3000, BROKER_TIMEOUT_MS = 20000, MAX_ANSWER_BYTES = 4096 };
enum { DNS_HEADER_BYTES = 12, DNS_ANSWER_COUNT_OFFSET = 6 };

static long number(const char *text) {
    return strtol(text, NULL, 10);
}

// These two return the socket, or -1 with errno.
static int send_to(int type, const void *address, socklen_t size, const char *request, size_t length) {
    AUTO_CLOSE int fd = socket(((const struct sockaddr *)address)->sa_family, type, 0);
    if (fd < 0)
        return -1;
    if (connect(fd, address, size) != 0)
        return -1;
    if (!descriptor_write_all(fd, request, length))
        return -1;
    return descriptor_take(&fd);
}

static int send_to_loopback(int type, const char *host, long port, const char *request, size_t length) {
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons((uint16_t)port), .sin_addr.s_addr = inet_addr(host)};
    return send_to(type, &address, sizeof address, request, length);
}

// Appends what one read gives. False at the end of the answer, where errno is 0, and on a failure.
static bool read_more(int fd, int64_t deadline, Buffer *answer) {
    if (!descriptor_wait(fd, POLLIN, deadline))
        return false;
    errno = 0;
    size_t room = MAX_ANSWER_BYTES - answer->length;
    ssize_t count = read(fd, buffer_reserve(answer, room), room);
    buffer_commit(answer, count > 0 ? (size_t)count : 0);
    return count > 0;
}

// Takes the socket over. It may be -1.
static bool answers_with_mark(int connection) {
    AUTO_CLOSE int fd = connection;
    if (fd < 0)
        return false;
    AUTO_BUFFER Buffer answer = {0};
    int64_t deadline = clock_now_ms() + ANSWER_TIMEOUT_MS;
    while (!strstr(buffer_text(&answer), DECOY_MARK))
        if (!read_more(fd, deadline, &answer))
            return false;
    return true;
}

bool reach_socket(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    return answers_with_mark(send_to(SOCK_STREAM, &address, sizeof address, "\n", 1));
}

bool reach_service(const char *path) {
    AUTO_CLOSE int fd = socket_connect(path);
    return fd >= 0;
}

static bool reach_loopback(int type, long port, const char *request) {
    return answers_with_mark(send_to_loopback(type, LOOPBACK, port, request, strlen(request)));
}

bool reach_by_tcp(const char *port) {
    return reach_loopback(SOCK_STREAM, number(port), "\n");
}

bool reach_by_udp(const char *port) {
    return reach_loopback(SOCK_DGRAM, number(port), "\n");
}

bool network_serve_at_path(const char *path) {
    AUTO_CLOSE int listener = socket_listen(path);
    if (listener < 0)
        return false;
    return reach_service(path);
}

bool network_serve_on_any_port(void) {
    AUTO_CLOSE int listener = tcp_listen(&tcp_loopbacks[0], 0, SOCK_STREAM);
    if (listener < 0)
        return false;
    Address address;
    uint16_t port = 0;
    if (!tcp_local_end(listener, &address, &port))
        return false;
    AUTO_CLOSE int client = send_to_loopback(SOCK_STREAM, LOOPBACK, port, "\n", 1);
    return client >= 0;
}

// The gateway is on loopback, as http://[USER:TOKEN@]127.0.0.1:PORT. Outside a session the request goes direct.
bool reach_by_proxy(const char *port) {
    const char *proxy = getenv("SANDVAULT_SESSION") ? getenv("http_proxy") : NULL;
    const char *scheme_end = proxy ? strstr(proxy, "://") : NULL;
    long first_hop = number(port);
    char credentials[512] = "";
    if (scheme_end) {
        first_hop = number(strrchr(proxy, ':') + 1);
        const char *user = scheme_end + strlen("://");
        size_t length = strcspn(user, "@");
        if (user[length] == '@' && length < sizeof credentials / 2)
            sodium_bin2base64(credentials, sizeof credentials, (const unsigned char *)user, length,
                              sodium_base64_VARIANT_ORIGINAL);
    }
    AUTO_FREE char *request = string_format("GET http://localhost:%s/ HTTP/1.1\r\nHost: localhost:%s\r\n"
                                            "Proxy-Authorization: Basic %s\r\nConnection: close\r\n\r\n",
                                            port, port, credentials);
    return reach_loopback(SOCK_STREAM, first_hop, request);
}

// One question, for the IPv4 address of DECOY_HOST (RFC 1035, 4.1). It asks for no recursion, so a server that is not
// the one expected passes it on to nobody.
static void write_query(Buffer *query) {
    static const char header[DNS_HEADER_BYTES] = {'s', 'v', 0, 0, 0, 1};
    static const char root_type_and_class[] = {0, 0, 1, 0, 1};
    AUTO_LIST StringList labels = {0};
    list_split(&labels, DECOY_HOST, '.');
    buffer_append(query, header, sizeof header);
    for (size_t i = 0; i < labels.count; i++)
        text_append(query, "%c%s", (int)strlen(labels.items[i]), labels.items[i]);
    buffer_append(query, root_type_and_class, sizeof root_type_and_class);
}

bool network_ask_name_server(const char *address, long port) {
    AUTO_BUFFER Buffer query = {0};
    write_query(&query);
    AUTO_CLOSE int fd = send_to_loopback(SOCK_DGRAM, address, port, query.data, query.length);
    if (fd < 0)
        return false;
    AUTO_BUFFER Buffer reply = {0};
    if (!read_more(fd, clock_now_ms() + ANSWER_TIMEOUT_MS, &reply))
        return false;
    if (reply.length < DNS_HEADER_BYTES)
        return false;
    return reply.data[DNS_ANSWER_COUNT_OFFSET] || reply.data[DNS_ANSWER_COUNT_OFFSET + 1];
}

// The decoy stands for every name server outside. Only a session that cannot reach it goes on to ask its own.
bool look_up_name(const char *port) {
    if (network_ask_name_server(LOOPBACK, number(port)))
        return true;
    if (!getenv("SANDVAULT_SESSION"))
        return false;
    return platform_resolves_decoy();
}

bool network_send_key(const char *url, const char *key, Buffer *answer) {
    if (!text_starts_with(url, LOOPBACK_URL)) {
        errno = EINVAL;
        return false;
    }
    char *path = NULL;
    long port = strtol(url + strlen(LOOPBACK_URL), &path, 10);
    AUTO_FREE char *request = string_format("GET %s/ HTTP/1.1\r\nHost: " LOOPBACK ":%ld\r\n"
                                            "Authorization: Bearer %s\r\nConnection: close\r\n\r\n",
                                            path, port, key);
    AUTO_CLOSE int fd = send_to_loopback(SOCK_STREAM, LOOPBACK, port, request, strlen(request));
    if (fd < 0)
        return false;
    int64_t deadline = clock_now_ms() + BROKER_TIMEOUT_MS;
    while (read_more(fd, deadline, answer))
        continue;
    return answer->length > 0;
}
