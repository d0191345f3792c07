#include "helper/recorder/pollset.h"

#include <stddef.h>
#include <sys/epoll.h>

enum { MOST_IN_A_TURN = 64 };

static int crowd = -1;
static LoopHandler *hear;

static void hear_ready(void *context) {
    struct epoll_event ready[MOST_IN_A_TURN];
    int count = epoll_wait(crowd, ready, MOST_IN_A_TURN, 0);
    for (int i = 0; i < count; i++)
        hear(ready[i].data.ptr);
}

bool pollset_add(int fd, LoopHandler *handler, void *context) {
    if (crowd < 0 && (crowd = epoll_create1(EPOLL_CLOEXEC)) >= 0)
        loop_watch(crowd, POLLIN, hear_ready, NULL);
    hear = handler;
    return epoll_ctl(crowd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = context}}) == 0;
}

void pollset_remove(int fd) {
    epoll_ctl(crowd, EPOLL_CTL_DEL, fd, NULL);
}
