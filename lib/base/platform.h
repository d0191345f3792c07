// The few small calls that Linux and macOS spell differently. Those that return false set errno.
#pragma once

#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/socket.h>

enum { SEND_WAIT_MS = 5000 };

// The absolute path, free of links, that names the open file now.
bool platform_descriptor_path(int fd, char path[PATH_MAX]);
// Whether opening it proved the right to read it, as a descriptor that only names a path does not.
bool platform_descriptor_can_read(int fd);
bool platform_executable_path(char path[PATH_MAX]);
// Closes `first` and every descriptor above it.
void platform_close_from(int first);
// poll, made to work on terminals.
int platform_poll(struct pollfd *watches, nfds_t count, int timeout_ms);
// sendmsg on a Unix socket, with no SIGPIPE and no wait for room. On macOS, if a socket is among the descriptors, it
// waits up to SEND_WAIT_MS for the peer to read them.
ssize_t platform_send(int socket, const struct msghdr *message);
// Who connected a Unix socket.
bool platform_peer_uid(int fd, uid_t *uid);
// Clears the flags, macOS's uchg and uappnd, by which an owner can keep a file from being deleted. Follows no link.
void platform_unlock(int folder, const char *name);
