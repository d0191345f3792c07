// select, with poll's arguments and no limit on a descriptor's number. It knows POLLIN and POLLOUT alone.
#pragma once

#include <poll.h>

int select_as_poll(struct pollfd *watches, nfds_t count, int timeout_ms);
