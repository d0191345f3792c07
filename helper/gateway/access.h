// The policy, with the hosts that the person has approved since. Each refusal is reported, and is an error with code
// 403.
#pragma once

#include "helper/gateway/target.h"

// Whether the resolver may answer for a name. It may if a connection there would be put to the person.
bool gate_admits_name(const char *name);
// Whether it is refused with no question to the person. Never waits.
bool gate_refuses_outright(const Endpoint *endpoint, Error *error);
// Waits for the person if the policy says to ask.
bool gate_admits(const Endpoint *endpoint, Error *error);
// Keeps those of an allowed name's addresses that may be dialled. False if that is none.
// With `any_network` only deny rules count.
bool gate_filter_addresses(const Endpoint *endpoint, bool any_network, Address *addresses, size_t *count, Error *error);
// `lasts_ms` is 0 for the rest of the session.
bool gate_grant(const char *rule, uint64_t lasts_ms, Error *error);
