#include "helper/gateway/resolver.h"

#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "helper/gateway/access.h"
#include "helper/gateway/channel.h"
#include "helper/gateway/dns.h"
#include "helper/gateway/settings.h"
#include "helper/gateway/thread.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"
#include "lib/policy/local_names.h"

enum { INDEX_BITS = 14, MAX_NAMES = 1 << INDEX_BITS };

// A name's stand-in is one of these prefixes, with the name's index in the last INDEX_BITS. The first is
// 198.19.192.0/18, of the range kept for benchmarks (RFC 2544), and the second a unique local prefix (RFC 4193).
static const Address stand_in_prefixes[] = {ADDRESS_V4(198, 19, 192, 0), {{0xfd, 0x73, 0x76, 0x61, 0x75, 0x6c}}};

// These need no lock. Only the resolver's thread writes them, it stores a name before it raises the count, and it never
// changes a name. Index 0 is not used, so the count is also the last index.
static char *names[MAX_NAMES];
static atomic_size_t name_count;
static int name_socket = -1;

static Address stand_in_for(size_t index, bool ipv6) {
    Address address = stand_in_prefixes[ipv6];
    address.bytes[14] |= (uint8_t)(index >> 8);
    address.bytes[15] = (uint8_t)index;
    return address;
}

// The index in a stand-in, or 0 for any other address.
static size_t index_in(const Address *address) {
    for (size_t i = 0; i < COUNT_OF(stand_in_prefixes); i++)
        if (address_in_network(address, &stand_in_prefixes[i], 128 - INDEX_BITS))
            return (size_t)(address->bytes[14] << 8 | address->bytes[15]) % MAX_NAMES;
    return 0;
}

bool resolver_find_name(const Address *address, char name[HOST_SIZE]) {
    size_t index = index_in(address);
    if (index == 0 || index > name_count)
        return false;
    memcpy(name, names[index], strlen(names[index]) + 1);
    return true;
}

// The name's index, or 0 if it is new and the table is full.
static size_t find_or_add(const char *name) {
    size_t count = name_count;
    for (size_t index = 1; index <= count; index++)
        if (strcmp(names[index], name) == 0)
            return index;
    size_t added = count + 1;
    if (added == MAX_NAMES)
        return 0;
    names[added] = string_copy(name);
    name_count = added;
    return added;
}

// Only the first time, since every further name would meet it too.
static void report_limit(const char *name) {
    static bool is_reported;
    if (is_reported)
        return;
    is_reported = true;
    Endpoint endpoint = {0};
    snprintf(endpoint.host, sizeof endpoint.host, "%s", name);
    AUTO_FREE char *reason = string_format("%s: the session has looked up its limit of %d names", name, MAX_NAMES - 1);
    channel_report_denial(&(Denial){.endpoint = &endpoint}, reason);
}

// Only the resolver's thread calls it.
static bool find_local_name(const char *name, Address *address) {
    static StringList local_names;
    static bool is_read;
    if (!is_read) {
        local_names_read(&local_names);
        local_names_drop_allowed(&gateway_settings.policy, &local_names);
        is_read = true;
    }
    const char *text = variables_get(&local_names, name);
    return text && address_parse(text, address);
}

static DnsCode look_up(const char *name, bool ipv6, Address *address) {
    if (strcmp(name, "localhost") == 0 || text_ends_with(name, ".localhost")) {
        *address = tcp_loopbacks[ipv6];
        return DNS_OK;
    }
    if (find_local_name(name, address)) {
        if (ipv6)
            *address = tcp_loopbacks[ipv6];
        return DNS_OK;
    }
    if (!access_check_name(name))
        return DNS_NO_SUCH_NAME;
    size_t index = find_or_add(name);
    if (index == 0) {
        report_limit(name);
        return DNS_FAILED;
    }
    *address = stand_in_for(index, ipv6);
    return DNS_OK;
}

// False if the bytes are no query, and get no reply.
static bool write_reply(const char *bytes, size_t size, Buffer *reply) {
    DnsQuery query;
    DnsCode code = dns_parse_query(bytes, size, &query);
    if (code == DNS_IGNORE)
        return false;
    // A query of any other type gets an empty answer, whatever the name.
    bool wants_address = query.type == DNS_TYPE_A || query.type == DNS_TYPE_AAAA;
    if (code != DNS_OK || !wants_address) {
        dns_write_reply(&query, code, NULL, reply);
        return true;
    }
    Address address;
    code = look_up(query.name, query.type == DNS_TYPE_AAAA, &address);
    dns_write_reply(&query, code, code == DNS_OK ? &address : NULL, reply);
    return true;
}

static void *serve(void *context) {
    while (descriptor_wait(name_socket, POLLIN, NO_DEADLINE)) {
        char bytes[DNS_MAX_QUERY_BYTES];
        struct sockaddr_storage sender;
        socklen_t sender_size = sizeof sender;
        ssize_t size = recvfrom(name_socket, bytes, sizeof bytes, 0, (struct sockaddr *)&sender, &sender_size);
        if (size < 0)
            continue;
        AUTO_BUFFER Buffer reply = {0};
        if (write_reply(bytes, (size_t)size, &reply))
            sendto(name_socket, reply.data, reply.length, 0, (struct sockaddr *)&sender, sender_size);
    }
    return NULL;
}

bool resolver_start(int fd) {
    if (name_socket >= 0)
        return false;
    name_socket = fd;
    return gateway_thread_start(NULL, serve, NULL);
}
