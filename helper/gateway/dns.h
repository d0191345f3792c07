// DNS queries and their replies (RFC 1035). Nothing here does input or output.
#pragma once

#include "lib/base/buffer.h"
#include "lib/policy/host.h"

enum { DNS_MAX_QUERY_BYTES = 1232, DNS_TYPE_A = 1, DNS_TYPE_AAAA = 28 };

typedef enum { DNS_OK = 0, DNS_MALFORMED = 1, DNS_FAILED = 2, DNS_NO_SUCH_NAME = 3, DNS_IGNORE = -1 } DnsCode;

typedef struct {
    unsigned id, type;
    bool wants_recursion;
    char name[HOST_SIZE]; // normalised
    const char *question; // within the input, to be repeated in the reply; empty unless it is well formed
    size_t question_size;
} DnsQuery;

// Anything but DNS_OK is the code to reply with. DNS_IGNORE is for what is no query, and gets no reply.
DnsCode dns_parse_query(const char *bytes, size_t size, DnsQuery *query);
// `answer` is NULL, or an address of the family that the query asks for.
void dns_write_reply(const DnsQuery *query, DnsCode code, const Address *answer, Buffer *reply);
