// Making a TCP connection. Resolving and connecting are separate steps, so that a caller can judge each address in
// between, and then connect to exactly those that it judged.
#pragma once

#include "lib/base/address.h"

enum { DIAL_MAX_ADDRESSES = 16 };

// In place of a number of milliseconds: for as long as the kernel keeps trying.
#define DIAL_NO_LIMIT (INT64_MAX / 2)

typedef struct {
    Address address;
    uint32_t scope; // the interface of a link-local IPv6 address, or 0
} DialAddress;

typedef struct {
    DialAddress items[DIAL_MAX_ADDRESSES];
    size_t count;
} DialAddresses;

typedef struct {
    int64_t timeout_ms;      // for all of the addresses together
    int64_t next_address_ms; // how long an address may stay silent before the next is tried beside it
    // If not NULL, it is asked after each second of silence, and can end the dialling with ECANCELED.
    bool (*is_cancelled)(const void *context);
    const void *context;
} DialTiming;

// The first addresses of `host`, in the system resolver's order. There is at least one if this succeeds.
bool dial_resolve(const char *host, DialAddresses *addresses, Error *error);
// A connection to the first address that answers, which does not block. Otherwise -1, with the last failure in errno.
int dial_connect(const DialAddresses *addresses, uint16_t port, DialTiming timing);
// Connects a socket that the caller already has, as from tcp_open. Sets errno on failure.
bool dial_socket(int fd, const Address *address, uint16_t port, int64_t timeout_ms);
