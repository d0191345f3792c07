// IP addresses: reading and writing them, and the ranges that they lie in.
#pragma once

#include <stdint.h>
#include <sys/socket.h>

#include "lib/base/error.h"

enum {
    HOST_SIZE = 256,
    V4_PREFIX_BITS = 96,            // of an Address, before the IPv4 address in it
    V4_OFFSET = V4_PREFIX_BITS / 8, // the same in bytes
};

// IPv6, with IPv4 as ::ffff:a.b.c.d, so that no second spelling of an address escapes a rule.
typedef struct {
    uint8_t bytes[16];
} Address;

// Initialisers for an Address.
#define ADDRESS_V4(first, second, third, fourth)                                                                       \
    {                                                                                                                  \
        { [10] = 0xff, 0xff, first, second, third, fourth }                                                            \
    }
#define ADDRESS_V6_LOOPBACK                                                                                            \
    {                                                                                                                  \
        { [15] = 1 }                                                                                                   \
    }

// Dotted decimal or IPv6, without brackets.
bool address_parse(const char *text, Address *address);
// False unless the family is AF_INET or AF_INET6.
bool address_from_socket(const struct sockaddr *socket_address, Address *address);
void address_format(const Address *address, char text[HOST_SIZE]);
bool address_in_network(const Address *address, const Address *network, unsigned prefix_bits);
// The IPv4 address inside a NAT64 or 6to4 address, and else the address itself.
Address address_unwrap(const Address *address);
bool address_is_v4(const Address *address);
bool address_is_loopback(const Address *address);
// Loopback, private, link-local, multicast and all else that is not the public internet, also when wrapped in NAT64 or
// 6to4. The documentation ranges count as public.
bool address_is_private(const Address *address);
