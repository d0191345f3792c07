// The system calls that a confined process may not make.
#pragma once

#include "lib/confine/confine.h"

// Whether the kernel has seccomp filters.
bool seccomp_check(Error *error);
bool seccomp_apply(const Confinement *confinement, Error *error);
