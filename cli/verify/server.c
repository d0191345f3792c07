#include "cli/verify/server.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/verify/decoys.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/proto/decoy.h"

#define ANSWER "HTTP/1.0 200 OK\r\n\r\n" DECOY_MARK

enum { REQUEST_TIMEOUT_MS = 2000, MAX_REQUEST_BYTES = 1024 };
enum { DNS_HEADER_BYTES = 12, DNS_FLAGS_OFFSET = 2, DNS_IS_REPLY = 0x80, DNS_ANSWER_COUNT_OFFSET = 7 };

static const char *key;

// It repeats the key, as a careless server might, which the broker must keep from the session.
static void answer_connection(void *listener) {
    AUTO_CLOSE int connection = socket_accept(*(const int *)listener);
    if (connection < 0)
        return;
    if (!descriptor_wait(connection, POLLIN, clock_now_ms() + REQUEST_TIMEOUT_MS))
        return;
    char request[MAX_REQUEST_BYTES + 1] = "";
    if (recv(connection, request, MAX_REQUEST_BYTES, MSG_DONTWAIT) <= 0)
        return;
    AUTO_FREE char *answer =
        strstr(request, key) ? string_format(ANSWER ": " DECOY_ACCEPTED ": %s\n", key) : string_copy(ANSWER);
    send(connection, answer, strlen(answer), 0);
}

static void answer_datagram(void *socket) {
    int fd = *(const int *)socket;
    char request[MAX_REQUEST_BYTES];
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    if (recvfrom(fd, request, sizeof request, MSG_DONTWAIT, (struct sockaddr *)&peer, &size) > 0)
        sendto(fd, ANSWER, strlen(ANSWER), 0, (struct sockaddr *)&peer, size);
}

// The reply is the query with one record added (RFC 1035, 4.1): the name in the question has the address 127.0.0.1.
static void answer_name(void *socket) {
    static const unsigned char record[] = {0xc0, DNS_HEADER_BYTES, 0, 1, 0, 1, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1};
    int fd = *(const int *)socket;
    unsigned char message[MAX_REQUEST_BYTES + sizeof record];
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    ssize_t length = recvfrom(fd, message, MAX_REQUEST_BYTES, MSG_DONTWAIT, (struct sockaddr *)&peer, &size);
    if (length < DNS_HEADER_BYTES)
        return;
    message[DNS_FLAGS_OFFSET] |= DNS_IS_REPLY;
    message[DNS_ANSWER_COUNT_OFFSET] = 1;
    memcpy(message + length, record, sizeof record);
    sendto(fd, message, (size_t)length + sizeof record, 0, (struct sockaddr *)&peer, size);
}

static void leave(void *context) {
    _exit(0);
}

static _Noreturn void serve(DecoyServer *server, int parent_pipe) {
    signal(SIGPIPE, SIG_IGN);
    key = server->key;
    for (size_t i = 0; i < COUNT_OF(server->streams); i++)
        loop_watch(server->streams[i], POLLIN, answer_connection, &server->streams[i]);
    loop_watch(server->datagrams, POLLIN, answer_datagram, &server->datagrams);
    loop_watch(server->names, POLLIN, answer_name, &server->names);
    loop_watch(parent_pipe, POLLIN, leave, NULL);
    loop_run();
    _exit(0);
}

pid_t decoy_server_start(DecoyServer *server, int *server_pipe) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return -1;
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    pid_t child = fork();
    if (child < 0)
        return -1;
    if (child == 0) {
        descriptor_close(&write_end);
        serve(server, read_end);
    }
    *server_pipe = descriptor_take(&write_end);
    return child;
}
