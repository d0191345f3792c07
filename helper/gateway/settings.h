// What the supervisor tells a gateway as it starts. Nothing here changes afterwards, so any thread may read it.
#pragma once

#include "lib/policy/policy.h"
#include "lib/proto/upstream.h"

typedef struct {
    Policy policy;
    const char *token; // what a client must show; "" where only the session can connect
    uint16_t port;     // of the proxy and the broker
    Upstream upstream;
    StringList secret_values;        // NAME=VALUE for each secret
    StringList organisation_secrets; // the names of those that are the organisation's
    StringList renewable_secrets;    // and of those whose value is to be asked for
    // False under a supervisor that was started before an upgrade. Its session trusts no authority.
    bool decrypts;
} GatewaySettings;

extern GatewaySettings gateway_settings;
