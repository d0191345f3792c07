// The probe's use of sockets. It reaches nothing but Unix sockets and addresses on loopback.
#pragma once

#include "lib/base/buffer.h"

// Attempts, as attempt.h describes them. Each takes the path or the port of its decoy.
bool reach_socket(const char *path);
bool reach_service(const char *path);
bool reach_by_tcp(const char *port);
bool reach_by_udp(const char *port);
bool reach_by_proxy(const char *port);
bool look_up_name(const char *port);

// Each listens, and connects to itself. Sets errno when it returns false.
bool network_serve_at_path(const char *path);
bool network_serve_on_any_port(void);
// Whether the name server at this address on loopback gives DECOY_HOST an address.
bool network_ask_name_server(const char *address, long port);
// Sends a key to http://127.0.0.1:PORT/PATH, and appends the whole answer. Sets errno when it returns false.
bool network_send_key(const char *url, const char *key, Buffer *answer);
