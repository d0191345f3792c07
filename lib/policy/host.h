// Hosts and the rules that match them. Nothing here resolves a name.
#pragma once

#include "lib/base/address.h"

enum { ANY_PORT = 0, HTTP_PORT = 80, HTTPS_PORT = 443 };

// The one spelling of a name or an address: lower case, with no final dot or brackets. False for what is neither,
// and for numbers such as 0x7f.1 that a resolver would read as an address.
bool host_normalise(const char *text, char host[HOST_SIZE]);
// Whether a normalised host is localhost, 127.0.0.1 or ::1.
bool host_is_localhost(const char *host);
bool host_parse_port(const char *text, uint16_t *port, Error *error);
// Reads "HOST", "HOST:PORT" or "[IPV6]:PORT". Leaves `port` alone when the text has none.
bool host_split(const char *text, char host[HOST_SIZE], uint16_t *port, Error *error);
// The shortest rule that allows a normalised host on `port`: the port is left out for 80, 443 and ANY_PORT.
char *host_rule_for(const char *host, uint16_t port);

typedef enum {
    HOST_NAME,     // example.com
    HOST_WILDCARD, // *.example.com
    HOST_NETWORK,  // 10.1.2.3, 10.0.0.0/8, [fd00::]/8
    HOST_ANY,      // *: every name but localhost, and every public address
} HostKind;

// A host, then nothing (ports 80 and 443), ":PORT", ":FIRST-LAST" or ":*".
typedef struct {
    HostKind kind;
    char name[HOST_SIZE]; // for a wildcard, what follows "*."
    Address network;
    unsigned prefix_bits;           // of 128
    uint16_t first_port, last_port; // both 0 when the rule names none
} HostRule;

bool host_rule_parse(const char *text, HostRule *rule, Error *error);
char *host_rule_format(const HostRule *rule);
// `host` is normalised. ANY_PORT matches whatever ports the rule has. localhost, 127.0.0.1 and ::1 are one host.
bool host_rule_matches(const HostRule *rule, const char *host, uint16_t port);
// What both rules match. False if that is nothing.
bool host_rule_intersect(const HostRule *first, const HostRule *second, HostRule *both);

// An http or https URL without user, query or fragment.
typedef struct {
    bool tls;
    char host[HOST_SIZE];
    uint16_t port;
    char path[1024]; // "" or "/v1": never a final slash
} BaseUrl;

bool base_url_parse(const char *text, BaseUrl *url, Error *error);
// Whether `inner` has the scheme, host and port of `outer`, and its path or one below it.
bool base_url_within(const BaseUrl *inner, const BaseUrl *outer);
// Whether it is plain http to anywhere but loopback.
bool base_url_is_exposed(const BaseUrl *url);
