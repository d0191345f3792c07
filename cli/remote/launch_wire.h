// The command line that the server is to run, and what goes with it, in a form that Linux and macOS read alike.
#pragma once

#include "lib/proto/launch.h"

// `command` lacks the program's name. A relative `directory` starts from the project's mirror, or from the home if no
// project was named. If one was named and has no mirror, "" means the home and anything else is refused.
void launch_wire_put(Message *message, const Launch *launch);
void launch_wire_get(Message *message, Launch *launch);
void launch_wire_put_size(Message *message, const struct winsize *size);
void launch_wire_get_size(Message *message, struct winsize *size);
// Only the modes that a person sets or a prompt changes are sent. The others are as on a new terminal.
void launch_wire_put_modes(Message *message, const struct termios *modes);
void launch_wire_get_modes(Message *message, struct termios *modes);
