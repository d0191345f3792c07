// --detach. The session starts in the foreground, so that a refusal is seen. Then the CLI moves to a terminal of its
// own, whose other end a holder keeps, and goes on as if a person sat there.
#pragma once

#include "cli/session/session.h"

// Before the start: makes that terminal, and lays out the command's streams to suit it. Without --detach they mirror
// the caller's.
SessionStep detach_lay_out;
// After the start: the process that the caller started prints the ID and exits, and this returns in the background.
SessionStep detach_leave;
