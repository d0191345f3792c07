// One secret as the broker holds it, and the swap of its placeholder for its value.
#pragma once

#include <stdatomic.h>

#include "helper/gateway/http.h"
#include "lib/policy/policy.h"

typedef struct {
    const Secret *secret;
    const char *value;
    bool is_organisations; // it is kept from the caller too, who chooses the proxy and the extra CAs
    char *placeholder;
    BaseUrl url;
    StringList repositories;              // their whole paths
    _Atomic uint64_t requests, tokens;    // used so far, of its budget
    _Atomic int64_t *push_approved_until; // for each repository, when its `approve --for` runs out
} BrokeredSecret;

// A header's value with the real value for each placeholder, within Basic credentials too. NULL if it has none.
char *credential_swap(const BrokeredSecret *brokered, const char *value);
