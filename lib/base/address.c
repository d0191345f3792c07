#include "lib/base/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <string.h>

enum { V4_BYTES = 4, SIX_TO_FOUR_OFFSET = 2 };

typedef struct {
    Address network;
    unsigned prefix_bits;
} Range;

#define V4_RANGE(first, second, third, bits)                                                                           \
    { ADDRESS_V4(first, second, third, 0), V4_PREFIX_BITS + (bits) }

static const Range private_v4[] = {
    V4_RANGE(0, 0, 0, 8),      // this network; 0.0.0.0 reaches this host
    V4_RANGE(10, 0, 0, 8),     // private
    V4_RANGE(100, 64, 0, 10),  // carriers' NAT
    V4_RANGE(127, 0, 0, 8),    // loopback
    V4_RANGE(169, 254, 0, 16), // link-local, which holds the clouds' metadata services
    V4_RANGE(172, 16, 0, 12),  // private
    V4_RANGE(192, 0, 0, 24),   // protocol assignments
    V4_RANGE(192, 168, 0, 16), // private
    V4_RANGE(198, 18, 0, 15),  // benchmarks
    V4_RANGE(224, 0, 0, 3),    // multicast, reserved and broadcast
};
static const Range all_v4 = V4_RANGE(0, 0, 0, 0);
static const Range loopback_v4 = V4_RANGE(127, 0, 0, 8);
static const Range loopback_v6 = {ADDRESS_V6_LOOPBACK, 128};
static const Range global_v6 = {{{0x20}}, 3};             // 2000::/3
static const Range teredo = {{{0x20, 0x01}}, 32};         // 2001::/32, a tunnel to any IPv4 address
static const Range nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96}; // 64:ff9b::/96
static const Range six_to_four = {{{0x20, 0x02}}, 16};    // 2002::/16

static Address from_v4(const void *bytes) {
    Address address = ADDRESS_V4(0, 0, 0, 0);
    memcpy(address.bytes + V4_OFFSET, bytes, V4_BYTES);
    return address;
}

// macOS reads 010 as ten where other parsers read eight.
static bool has_leading_zero(const char *text) {
    for (const char *at = text; *at; at++) {
        bool starts_number = at == text || at[-1] == '.';
        bool digit_follows = at[1] >= '0' && at[1] <= '9';
        if (starts_number && at[0] == '0' && digit_follows)
            return true;
    }
    return false;
}

bool address_parse(const char *text, Address *address) {
    struct in_addr v4;
    bool is_v4 = inet_pton(AF_INET, text, &v4) == 1;
    if (is_v4 && !has_leading_zero(text)) {
        *address = from_v4(&v4);
        return true;
    }
    // An Address has no room for a zone, as in fe80::1%en0, which macOS would accept.
    if (strchr(text, '%'))
        return false;
    return inet_pton(AF_INET6, text, address->bytes) == 1;
}

bool address_from_socket(const struct sockaddr *socket_address, Address *address) {
    if (socket_address->sa_family == AF_INET)
        *address = from_v4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (socket_address->sa_family == AF_INET6)
        memcpy(address->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, sizeof address->bytes);
    else
        return false;
    return true;
}

void address_format(const Address *address, char text[HOST_SIZE]) {
    if (address_is_v4(address))
        inet_ntop(AF_INET, address->bytes + V4_OFFSET, text, HOST_SIZE);
    else
        inet_ntop(AF_INET6, address->bytes, text, HOST_SIZE);
}

bool address_in_network(const Address *address, const Address *network, unsigned prefix_bits) {
    unsigned whole_bytes = prefix_bits / 8;
    unsigned further_bits = prefix_bits % 8;
    if (memcmp(address->bytes, network->bytes, whole_bytes) != 0)
        return false;
    if (further_bits == 0)
        return true;
    unsigned difference = address->bytes[whole_bytes] ^ network->bytes[whole_bytes];
    return difference >> (8 - further_bits) == 0;
}

static bool in_range(const Address *address, const Range *range) {
    return address_in_network(address, &range->network, range->prefix_bits);
}

bool address_is_v4(const Address *address) {
    return in_range(address, &all_v4);
}

bool address_is_loopback(const Address *address) {
    return in_range(address, &loopback_v4) || in_range(address, &loopback_v6);
}

Address address_unwrap(const Address *address) {
    if (in_range(address, &nat64))
        return from_v4(address->bytes + V4_OFFSET);
    if (in_range(address, &six_to_four))
        return from_v4(address->bytes + SIX_TO_FOUR_OFFSET);
    return *address;
}

bool address_is_private(const Address *address) {
    Address inner = address_unwrap(address);
    // Of IPv6, only the global range is public, so a range that is assigned later counts as private.
    if (!address_is_v4(&inner))
        return !in_range(&inner, &global_v6) || in_range(&inner, &teredo);
    for (size_t i = 0; i < COUNT_OF(private_v4); i++)
        if (in_range(&inner, &private_v4[i]))
            return true;
    return false;
}
