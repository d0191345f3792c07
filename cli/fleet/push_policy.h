// `fleet push-policy`: making each host's envelope, and having the host accept it.
#pragma once

#include "cli/fleet/fanout.h"
#include "cli/fleet/signer.h"

#define AUTO_POLICY_PUSH AUTO(push_policy_free)

typedef struct {
    Signer signer;
    Buffer policy;       // the ceiling file's bytes
    bool has_secrets;    // if not, each host keeps those that it has
    Message secrets;     // as fleet_secret_put writes them
    char *output_folder; // where to write the envelopes, or NULL to send them
} PolicyPush;

// Reads --secret and --no-secrets. Each secret's value comes from the environment.
bool push_policy_read_secrets(const Arguments *arguments, PolicyPush *push, Error *error);
// A HostJob, whose context is the PolicyPush.
bool push_policy_to_host(const Host *host, json_t *row, const void *context, Error *error);
void push_policy_free(PolicyPush *push);
