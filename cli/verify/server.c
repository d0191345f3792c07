// The decoy server, which answers every connection and datagram with DECOY_MARK.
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

static void answer_connection(int connection) {
    if (!descriptor_wait(connection, POLLIN, clock_now_ms() + REQUEST_TIMEOUT_MS))
        return;
    char request[MAX_REQUEST_BYTES];
    if (recv(connection, request, sizeof request, MSG_DONTWAIT) > 0)
        send(connection, ANSWER, strlen(ANSWER), 0);
}

static void answer_datagram(int fd) {
    char request[MAX_REQUEST_BYTES];
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    if (recvfrom(fd, request, sizeof request, MSG_DONTWAIT, (struct sockaddr *)&peer, &size) > 0)
        sendto(fd, ANSWER, strlen(ANSWER), 0, (struct sockaddr *)&peer, size);
}

static void answer(void *context) {
    int fd = *(const int *)context;
    // This fails on the datagram socket.
    AUTO_CLOSE int connection = socket_accept(fd);
    if (connection >= 0)
        answer_connection(connection);
    else
        answer_datagram(fd);
}

static void leave(void *context) {
    _exit(0);
}

static _Noreturn void serve(int *sockets, size_t count, int parent_pipe) {
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < count; i++)
        loop_watch(sockets[i], POLLIN, answer, &sockets[i]);
    loop_watch(parent_pipe, POLLIN, leave, NULL);
    loop_run();
    _exit(0);
}

pid_t decoy_server_start(int *sockets, size_t count, int *server_pipe) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return -1;
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    pid_t server = fork();
    if (server < 0)
        return -1;
    if (server == 0) {
        descriptor_close(&write_end);
        serve(sockets, count, read_end);
    }
    *server_pipe = descriptor_take(&write_end);
    return server;
}
