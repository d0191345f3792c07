// The user namespace behind idmapped mounts. No process ever runs in it.
#pragma once

#include "helper/root/sandbox.h"

typedef struct {
    int namespace, users, groups; // -1 where the host has no user namespaces
    uid_t account;                // for whom it was written, or 0
} Idmap;

void idmap_prepare(Idmap *idmap);
// Swaps the caller and the account, and leaves every other ID as it is. A map can be written once.
bool idmap_write(Idmap *idmap, const SandboxSpec *spec);
