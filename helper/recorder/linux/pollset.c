// One epoll instance holds the descriptors, and the loop watches only that.
#include "helper/recorder/pollset.h"

#include <stddef.h>
#include <sys/epoll.h>

enum { MAX_IN_A_TURN = 64 };

static int epoll = -1;
static LoopHandler *shared_handler;

static void dispatch_ready(void *context) {
    struct epoll_event ready[MAX_IN_A_TURN];
    int count = epoll_wait(epoll, ready, MAX_IN_A_TURN, 0);
    for (int i = 0; i < count; i++)
        shared_handler(ready[i].data.ptr);
}

bool pollset_add(int fd, LoopHandler *handler, void *context) {
    if (epoll < 0) {
        epoll = epoll_create1(EPOLL_CLOEXEC);
        if (epoll < 0)
            return false;
        loop_watch(epoll, POLLIN, dispatch_ready, NULL);
    }
    shared_handler = handler;
    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN, .data.ptr = context}) == 0;
}

void pollset_remove(int fd) {
    epoll_ctl(epoll, EPOLL_CTL_DEL, fd, NULL);
}
