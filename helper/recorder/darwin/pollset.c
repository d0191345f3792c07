// A Mac runs too few sessions to need more than the loop itself.
#include "helper/recorder/pollset.h"

bool pollset_add(int fd, LoopHandler *handler, void *context) {
    loop_watch(fd, POLLIN, handler, context);
    return true;
}

void pollset_remove(int fd) {
    loop_unwatch(fd, POLLIN);
}
