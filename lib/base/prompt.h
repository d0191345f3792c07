// Asking the person for a password, or for another line, on a terminal. The question is escaped, line by line.
#pragma once

#include "lib/base/buffer.h"

// For a command whose standard input is a terminal. The question goes to standard error, and the answer is not shown.
// It may be longer than a terminal's own limit for a line. A signal that ends the command puts the echo back first.
bool prompt_on_input(const char *question, size_t limit, Buffer *answer, Error *error);

// For a program whose standard streams are a connection, and which ignores Ctrl-C. It asks on /dev/tty, and only from
// the foreground. False with no such terminal, or once standard input hangs up, as it does when the parent dies.
bool prompt_on_terminal(const char *question, bool shows_answer, Buffer *answer);
// Whether prompt_on_terminal could ask.
bool prompt_has_terminal(void);
