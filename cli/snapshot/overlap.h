// Sessions that worked in the project at the same time. A snapshot shows what changed and not who changed it, so the
// undo of one takes back some of the other's work, and its plan must say so.
#pragma once

#include "cli/snapshot/history.h"

// Prints on standard output what overlapped `subject`, and which sessions are still running in place.
void overlap_print(History *history, const Operation *subject);
