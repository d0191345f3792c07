// The mounts of a session's shares, its home and its shared folder. The kernel clones a mount only in the namespace
// that holds it. So all are cloned on the host first, and attached after the monitor has entered the sandbox.
#pragma once

#include "helper/root/linux/idmap.h"

#define AUTO_SHARE_MOUNTS AUTO(share_mounts_free)

typedef struct {
    const char *path; // where it goes, which is where it is on the host
    int clone;
} ShareMount;

// Start one as {0}.
typedef struct {
    ShareMount items[PLAN_MAX_SHARES + 2];
    size_t count;
} ShareMounts;

// On the host. If the plan needs other terms, the error has code ENOTSUP.
bool share_mounts_clone(ShareMounts *mounts, const SandboxSpec *spec, Idmap *idmap, Error *error);
// Inside.
bool share_mounts_attach(ShareMounts *mounts, Error *error);
void share_mounts_free(ShareMounts *mounts);
