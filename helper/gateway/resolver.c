#include "helper/gateway/resolver.h"

#include <poll.h>
#include <stdatomic.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/dns.h"
#include "helper/gateway/worker.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

enum { INDEX_BITS = 14, MOST_NAMES = 1 << INDEX_BITS };

// 198.19.192.0/18, of the range kept for benchmarks (RFC 2544), and a unique local prefix (RFC 4193).
static const Address stand_ins[] = {{{[10] = 0xff, 0xff, 198, 19, 192, 0}}, {{0xfd, 0x73, 0x76, 0x61, 0x75, 0x6c}}};

// One thread adds to these, and never changes what it has added.
static char *names[MOST_NAMES];
static atomic_size_t name_count;
static int name_socket = -1;

bool resolver_find_name(const Address *address, char name[HOST_SIZE]) {
    size_t index = (size_t)(address->bytes[14] << 8 | address->bytes[15]) % MOST_NAMES;
    for (size_t i = 0; i < COUNT_OF(stand_ins); i++) {
        if (address_in_network(address, &stand_ins[i], 128 - INDEX_BITS) && index > 0 && index <= name_count) {
            memcpy(name, names[index], strlen(names[index]) + 1);
            return true;
        }
    }
    return false;
}

static DnsCode look_up(const char *name, bool ipv6, Address *address) {
    *address = tcp_loopbacks[ipv6];
    if (strcmp(name, "localhost") == 0 || text_ends_with(name, ".localhost"))
        return DNS_OK;
    if (!gate_admits_name(name))
        return DNS_NO_SUCH_NAME;
    size_t index = 1;
    while (index <= name_count && strcmp(names[index], name) != 0)
        index++;
    if (index == MOST_NAMES)
        return DNS_FAILED;
    if (index > name_count) {
        names[index] = string_copy(name);
        name_count = index;
    }
    *address = stand_ins[ipv6];
    address->bytes[14] |= (uint8_t)(index >> 8);
    address->bytes[15] = (uint8_t)index;
    return DNS_OK;
}

static void *serve(void *context) {
    while (descriptor_wait(name_socket, POLLIN, NO_DEADLINE)) {
        char bytes[DNS_MAX_QUERY_BYTES];
        struct sockaddr_storage sender;
        socklen_t sender_size = sizeof sender;
        ssize_t size = recvfrom(name_socket, bytes, sizeof bytes, 0, (struct sockaddr *)&sender, &sender_size);
        DnsQuery query;
        DnsCode code = size < 0 ? DNS_IGNORE : dns_parse_query(bytes, (size_t)size, &query);
        if (code == DNS_IGNORE)
            continue;
        // Every other kind of record is empty, whatever the name.
        bool wants_address = code == DNS_OK && (query.type == DNS_TYPE_A || query.type == DNS_TYPE_AAAA);
        Address address;
        code = wants_address ? look_up(query.name, query.type == DNS_TYPE_AAAA, &address) : code;
        AUTO_BUFFER Buffer reply = {0};
        dns_write_reply(&query, code, wants_address && code == DNS_OK ? &address : NULL, &reply);
        sendto(name_socket, reply.data, reply.length, 0, (struct sockaddr *)&sender, sender_size);
    }
    return NULL;
}

bool resolver_start(int fd) {
    if (name_socket >= 0)
        return false;
    name_socket = fd;
    return worker_start(NULL, serve, NULL);
}
