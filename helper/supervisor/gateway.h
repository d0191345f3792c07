// The supervisor's side of the network. It holds the sockets at which the session's traffic arrives, and starts the
// gateway when the first of it does.
#pragma once

#include <stdint.h>

#include "lib/seatbelt/ports.h"

// Call it once the sandbox is built and before the command starts. It adds to the command's environment.
bool gateway_open(Error *error);
// Starts the gateway if need be, and has it send its certificate authority on this socket.
bool gateway_give_authority(int socket, Error *error);
// The proxy's port on 127.0.0.1.
uint16_t gateway_port(void);
// On macOS, where the session shares the host's loopback: what was listening there when the network was opened.
const PortsInUse *gateway_ports_in_use(void);
// Offers a port of the session on the host's loopback, until the session ends. Doing so again changes nothing.
bool gateway_publish(uint16_t port, Error *error);
// Takes the gateway's last reports, and sends the CLI the totals.
void gateway_close(void);
