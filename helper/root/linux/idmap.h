// An idmap tells a mount how to translate owners. The kernel takes one in the form of a user namespace, in which no
// process need run. A namespace's map can be written only once.
//
// What the agent makes in an idmapped share is stored as the caller's, and root may be a caller. The guest's seccomp
// filter refuses to set the setuid and setgid bits, so no such file can lend the caller's rights.
#pragma once

#include "helper/root/sandbox.h"

typedef struct {
    int namespace, uid_map, gid_map; // -1 where the host allows no user namespace
    uid_t account;                   // for whom it has been written, or 0
} Idmap;

// Makes one whose map is still to be written.
Idmap idmap_create(void);
// Swaps the caller and the account, and leaves every other ID as it is. May be called again for the same account.
bool idmap_write_swap(Idmap *idmap, const SandboxSpec *spec, Error *error);
// Shows the caller's files as the account's, and maps nothing else. Not even root can change an unmapped owner's file.
bool idmap_write_caller_only(Idmap *idmap, const SandboxSpec *spec, Error *error);
void idmap_close(Idmap *idmap);
