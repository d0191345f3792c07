// Pseudo-terminals.
#pragma once

#include <stdbool.h>

// Makes one, which becomes nobody's controlling terminal. Sets errno when it returns false.
bool pty_open(int *master, int *terminal);
