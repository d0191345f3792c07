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

enum { REQUEST_PATIENCE_MS = 2000 };

static void answer(void *context) {
    int listener = *(const int *)context;
    AUTO_CLOSE int connection = socket_accept(listener);
    if (connection >= 0 && !descriptor_wait(connection, POLLIN, clock_now_ms() + REQUEST_PATIENCE_MS))
        return;
    char request[1024];
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    // A datagram socket accepts nothing, and is answered where the datagram came from.
    int fd = connection >= 0 ? connection : listener;
    if (recvfrom(fd, request, sizeof request, MSG_DONTWAIT, (struct sockaddr *)&peer, &size) > 0)
        sendto(fd, ANSWER, strlen(ANSWER), 0, fd == listener ? (struct sockaddr *)&peer : NULL,
               fd == listener ? size : 0);
}

static void finish(void *context) {
    _exit(0);
}

pid_t decoy_server_start(int *sockets, size_t count, int *lifeline) {
    int ends[2] = {-1, -1};
    pid_t server = descriptor_pipe(ends) ? fork() : -1;
    if (server == 0) {
        signal(SIGPIPE, SIG_IGN);
        descriptor_close(&ends[1]);
        for (size_t i = 0; i < count; i++)
            loop_watch(sockets[i], POLLIN, answer, &sockets[i]);
        loop_watch(ends[0], POLLIN, finish, NULL);
        loop_run();
    }
    descriptor_close(&ends[0]);
    *lifeline = ends[1];
    for (size_t i = 0; i < count; i++)
        descriptor_close(&sockets[i]);
    return server;
}
