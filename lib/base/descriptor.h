// File descriptors. Every one that sandvault opens is closed on exec, and -1 means none.
#pragma once

#include <stdint.h>

#include "lib/base/memory.h"

#define AUTO_CLOSE AUTO(descriptor_close)

// Leaves -1 behind, and errno as it was.
void descriptor_close(int *fd);
// Hands a descriptor on, leaving -1 behind so that its cleanup does nothing.
int descriptor_take(int *fd);
// Waits for poll's `events`. False, with ETIMEDOUT, at the deadline.
bool descriptor_wait(int fd, short events, int64_t deadline);
// After a read or write has failed, whether to try it again: at once if a signal interrupted it, and after
// descriptor_wait if it would have blocked.
bool descriptor_may_retry(int fd, short events, int64_t deadline);
// These set errno when they return false.
bool descriptor_write_all(int fd, const void *bytes, size_t size);
bool descriptor_set_nonblocking(int fd);
bool descriptor_pipe(int ends[2]);
bool descriptor_socket_pair(int ends[2]);

// Unix stream sockets. Each returns a descriptor, or -1 with errno. The listener does not block.
int socket_listen(const char *path);
int socket_connect(const char *path);
int socket_accept(int listener);
