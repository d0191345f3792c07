// Decides which hosts and addresses the session may reach: by the policy, and by what the person has approved since
// the start. Each refusal is reported to the supervisor, and is an error with code 403. Any thread may call these.
#pragma once

#include "helper/gateway/client.h"
#include "helper/gateway/target.h"
#include "lib/base/dial.h"
#include "lib/policy/route.h"

// When a name may lead to a private address. A deny rule holds in any case.
typedef enum {
    PRIVATE_IF_ALLOWED, // if network.allow has that address
    PRIVATE_IF_READ,    // or network.read
    PRIVATE_ALWAYS,
} PrivateAddresses;

// Nothing is reported, and nobody is asked.
Route access_find_route(const Endpoint *endpoint);
// Whether the resolver may answer for a name. It also may if a connection there would be put to the person.
bool access_check_name(const char *name);
// Refuses only what would be refused without asking the person, so it never waits for them.
bool access_precheck(const Endpoint *endpoint, Error *error);
// Whether a connection may be made, as a ROUTE_TUNNEL or a ROUTE_INSPECT. Waits for the person if the policy says to
// ask.
bool access_check(const Endpoint *endpoint, Route *route, Error *error);
// Keeps those of an allowed name's addresses that may be dialled. False if that is none.
bool access_filter_addresses(const Endpoint *endpoint, PrivateAddresses private, DialAddresses *addresses,
                             Error *error);
// Adds an allow rule. `lasts_ms` is 0 for the rest of the session.
bool access_grant(const char *rule, uint64_t lasts_ms, Error *error);
// Whether a rule on hosts opens or denies it. Nothing is reported.
bool access_has_rule(const Endpoint *endpoint);
// Where the gateway shares the host's loopback: whether a process of the session holds the client's end.
bool access_is_from_session(const Client *client);
