// RUNS AS ROOT: a host's side of a fleet. It keeps whom the host trusts and what it has accepted from them.
#pragma once

#include "lib/base/json.h"

// `fleet join`: gives the host a key of its own if it has none, and trusts `signer`, a key in lower-case hexadecimal.
// Sets `changed` unless both were so already.
bool fleet_host_join(const char *signer, bool *changed, Error *error);
// `fleet accept`: checks an envelope and installs its ceiling and secrets. The outcome goes in the audit log either
// way. Returns an object with "changed", "serial" and "policy", or NULL.
json_t *fleet_host_accept(const Buffer *bytes, Error *error);
// `fleet describe`: the object that `fleet status` reads. Needs no root, but only root can count everyone's sessions.
json_t *fleet_host_describe(void);
