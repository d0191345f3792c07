// Watches thousands of descriptors for input, inside lib/base/loop.h's loop. On Linux a turn costs the same however
// many are idle.
#pragma once

#include "lib/base/loop.h"

// One handler serves them all. It may remove its own descriptor, and no other.
bool pollset_add(int fd, LoopHandler *handler, void *context);
// Before the descriptor is closed.
void pollset_remove(int fd);
