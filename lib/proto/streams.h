// Giving a child its own pipes or pseudo-terminal.
#pragma once

#include "lib/base/spawn.h"
#include "lib/proto/launch.h"

// Makes both ends of what `layout` asks for. The inner STREAM_TERMINAL is the terminal itself. Sets errno on failure.
bool streams_open(const StreamLayout *layout, Streams *inner, Streams *outer);
// Sets a program up to run in a new session on the inner ends. The terminal, if any, becomes its controlling terminal.
void streams_give(const Streams *inner, Spawn *spawn);
// The modes of a terminal that nothing has changed.
struct termios streams_usual_modes(void);
