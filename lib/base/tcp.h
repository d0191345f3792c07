// Opening and binding IP sockets; lib/base/dial.h connects them. A function that fails returns -1 or false, with errno.
#pragma once

#include "lib/base/address.h"

extern const Address tcp_loopbacks[2]; // 127.0.0.1 and ::1

// Fills `storage`, and returns its size.
socklen_t tcp_socket_address(const Address *address, uint16_t port, struct sockaddr_storage *storage);
// The address and port at which a socket was bound or reached.
bool tcp_local_end(int fd, Address *address, uint16_t *port);
// The same for its peer. It fails once the connection has been reset.
bool tcp_remote_end(int fd, Address *address, uint16_t *port);
// `type` is SOCK_STREAM or SOCK_DGRAM. The socket does not block.
int tcp_open(const Address *address, int type);
// Binds a socket of tcp_open and, if it is a stream, listens. "::" takes IPv4 too. Port 0 is any free port.
bool tcp_bind(int fd, const Address *address, uint16_t port);
// tcp_open, then tcp_bind.
int tcp_listen(const Address *address, uint16_t port, int type);
// Makes a connection block, send small writes at once, and notice in the end when its peer has vanished.
void tcp_prepare(int fd);
// The next close resets the connection, so that its peer cannot take it for a proper end.
void tcp_reset_on_close(int fd);
