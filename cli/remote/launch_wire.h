// A command line for the far CLI, and what goes with it, in a form that Linux and macOS read alike.
#pragma once

#include "lib/proto/launch.h"

// `command` lacks the program's name. `directory` is relative to the project's copy, or to the home if no project was
// named. "" takes the home also for a project that has no copy.
void launch_wire_put(Message *message, const Launch *order);
void launch_wire_get(Message *message, Launch *order);
void launch_wire_put_size(Message *message, const struct winsize *size);
void launch_wire_get_size(Message *message, struct winsize *size);
// The modes that a person sets or a prompt changes. The others are as on a new terminal.
void launch_wire_put_modes(Message *message, const struct termios *modes);
void launch_wire_get_modes(Message *message, struct termios *modes);
