// The session's secrets, as the gateway holds them.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "lib/policy/policy.h"

// After brokered_secrets_load, only the atomic fields and `value` change.
typedef struct {
    const Secret *secret;
    bool is_organisations;   // it is kept from the caller too, who chooses the proxy and the extra CAs
    bool is_renewable;       // its value comes from the supervisor, and may change
    char *usual_placeholder; // which holds the session's token, if there is one
    const char *placeholder; // the policy's own, or else the usual one. Either stands for the value
    BaseUrl url;
    _Atomic uint64_t requests, tokens; // used so far, of its budget
    // For secret_value.c alone.
    struct {
        pthread_mutex_t lock;
        StringList recent; // the present value last
        int64_t expiry;
    } value;
} BrokeredSecret;

extern BrokeredSecret *brokered_secrets;
extern size_t brokered_secret_count;

// Reads the settings. Call it before any thread starts.
bool brokered_secrets_load(Error *error);
// Counts a request against the secret's budget. False, with code 403, if that is used up.
bool brokered_secret_charge(BrokeredSecret *brokered, Error *error);
// The same for its budget of tokens alone, and it counts nothing.
bool brokered_secret_check_tokens(const BrokeredSecret *brokered, Error *error);
