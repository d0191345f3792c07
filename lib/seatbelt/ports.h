// Which ports a session may listen on and connect to. On macOS it shares this machine's loopback, and Seatbelt goes by
// a port's number alone: it cannot tell the session's own server from anyone else's.
#pragma once

#include "lib/policy/policy.h"
#include "lib/seatbelt/profile.h"

// The ports at which something outside the session takes connections or datagrams. Each is a number in decimal.
typedef struct {
    bool is_known; // if not, every port is taken to be in use
    StringList tcp, udp;
} PortsInUse;

typedef struct {
    const Policy *policy, *ceiling;
    const PortsInUse *in_use;
    uint16_t gateway;
} PortRules;

// No session may connect to this port. The guest tries it, to see that a closed port holds among open ones.
enum { SEATBELT_TEST_PORT = 1 };

// Whether only the ports that the policy names are open.
bool seatbelt_ports_are_strict(const Policy *policy, const Policy *ceiling);
// Whether a session may connect to this port of localhost by TCP.
bool seatbelt_port_is_open(const PortRules *rules, uint16_t port);
// Fails if the policy's ports would take too many rules. `warnings` gets the reason if the session's own stay closed.
bool seatbelt_write_ports(Seatbelt *profile, const PortRules *rules, StringList *warnings, Error *error);
