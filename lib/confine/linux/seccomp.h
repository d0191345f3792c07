// The system calls that a confined process may not make.
#pragma once

#include "lib/confine/confine.h"

// Whether the kernel has seccomp filters.
bool seccomp_check(Error *error);
bool seccomp_apply(const Confinement *confinement, Error *error);

// Its number is the same on every architecture, and newer than some headers.
enum { CALL_FCHMODAT2 = 452 };

// Further reasons for which a call waits for the guest, as bits.
enum {
    HOLD_NAMES = 1,    // it removes or replaces a name
    HOLD_PROGRAMS = 2, // it runs a program
    HOLD_LOOKUPS = 4,  // it looks a path up
};

// The same filter, but openat2, and a chmod with a set-ID bit, wait for the guest. Returns the descriptor on which held
// calls arrive, or -1. The error's code is EBUSY if a filter of the host's has such a descriptor already.
int seccomp_apply_to_command(const Confinement *confinement, unsigned hold_reasons, Error *error);
// The same filter, but it allows those calls, so that the guest can make the harmless ones.
bool seccomp_apply_to_guest(const Confinement *confinement, Error *error);
