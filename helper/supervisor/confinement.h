// The platform's part of the kernel confinement: what the command may reach, and what the supervisor itself may.
#pragma once

#include "lib/confine/confine.h"

// Refuses a request to start that this platform's confinement cannot enforce.
bool confinement_accept(Error *error);
bool confinement_for_command(Confinement *confinement, Error *error);
void confinement_for_supervisor(Confinement *confinement);
// Whether every process of a session dies when its guest does. If not, root must kill what is left before the caller
// is told of the end.
extern const bool confinement_ends_with_guest;
