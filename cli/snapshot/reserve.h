// Disk space that is held back in the state folder, so that a disk which a session has filled still has room for the
// closing snapshot and for an undo.
#pragma once

#include <stdint.h>

#include "lib/base/error.h"

// Takes the space if it is not held: up to 16M and `extra`, but never more than half of what is free.
void reserve_keep(uint64_t extra);
// Gives it up. False if there was none.
bool reserve_release(void);
// The same, if the disk has less than 16M free.
void reserve_release_if_short(void);
// Whether something failed for want of room.
bool reserve_would_help(const Error *error);
