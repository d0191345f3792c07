#include "lib/base/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <string.h>

typedef struct {
    Address network;
    unsigned bits;
} Range;

#define V4(first, second, third, bits)                                                                                 \
    { {{[10] = 0xff, 0xff, first, second, third}}, V4_PREFIX_BITS + (bits) }

static const Range private_v4[] = {
    V4(0, 0, 0, 8),     V4(10, 0, 0, 8),   V4(100, 64, 0, 10),  V4(127, 0, 0, 8),   V4(169, 254, 0, 16),
    V4(172, 16, 0, 12), V4(192, 0, 0, 24), V4(192, 168, 0, 16), V4(198, 18, 0, 15), V4(224, 0, 0, 3),
};
static const Range all_v4 = V4(0, 0, 0, 0), loopback_v4 = V4(127, 0, 0, 8), loopback_v6 = {{{[15] = 1}}, 128};
static const Range global_v6 = {{{0x20}}, 3}, teredo = {{{0x20, 0x01}}, 32};
static const Range nat64 = {{{0, 0x64, 0xff, 0x9b}}, 96}, six_to_four = {{{0x20, 0x02}}, 16};

static Address from_v4(const void *bytes) {
    Address address = all_v4.network;
    memcpy(address.bytes + 12, bytes, 4);
    return address;
}

// macOS reads 010 as ten where other parsers read eight.
static bool has_leading_zero(const char *text) {
    for (const char *at = text; *at; at++)
        if ((at == text || at[-1] == '.') && at[0] == '0' && at[1] >= '0' && at[1] <= '9')
            return true;
    return false;
}

bool address_parse(const char *text, Address *address) {
    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1 && !has_leading_zero(text)) {
        *address = from_v4(&v4);
        return true;
    }
    return !strchr(text, '%') && inet_pton(AF_INET6, text, address->bytes) == 1;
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
    bool v4 = address_is_v4(address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address->bytes + (v4 ? 12 : 0), text, HOST_SIZE);
}

bool address_in_network(const Address *address, const Address *network, unsigned prefix_bits) {
    unsigned whole = prefix_bits / 8, rest = prefix_bits % 8;
    return memcmp(address->bytes, network->bytes, whole) == 0 &&
           (rest == 0 || (address->bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0);
}

static bool in_range(const Address *address, const Range *range) {
    return address_in_network(address, &range->network, range->bits);
}

bool address_is_v4(const Address *address) {
    return in_range(address, &all_v4);
}

bool address_is_loopback(const Address *address) {
    return in_range(address, &loopback_v4) || in_range(address, &loopback_v6);
}

Address address_unwrap(const Address *address) {
    if (in_range(address, &nat64))
        return from_v4(address->bytes + 12);
    return in_range(address, &six_to_four) ? from_v4(address->bytes + 2) : *address;
}

bool address_is_private(const Address *address) {
    Address inner = address_unwrap(address);
    if (!address_is_v4(&inner))
        return !in_range(&inner, &global_v6) || in_range(&inner, &teredo);
    for (size_t i = 0; i < COUNT_OF(private_v4); i++)
        if (in_range(&inner, &private_v4[i]))
            return true;
    return false;
}
