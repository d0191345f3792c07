// What `sandvault why` answers, and its answers about the network. No name is resolved.
#pragma once

#include "cli/policy/load.h"

typedef struct {
    bool allowed;
    const Rule *rule;  // the one that decided, if any did
    char *explanation; // with the fix, if it is not allowed
    char *written;     // for a path: why an agent could have written it, or NULL
    bool is_writable_now;
    bool needs_approval; // for a request
} Ruling;

// `target` is HOST[:PORT] or a URL. With `method` NULL, a URL that has a path is judged as a GET, and one that has none
// as its host.
bool ruling_for_network(const LoadedPolicy *loaded, const char *method, const char *target, Ruling *ruling,
                        Error *error);
