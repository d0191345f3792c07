// Reading a value that must not be seen.
#pragma once

#include "lib/base/buffer.h"

// From a terminal, one line after `prompt`, with no echo; else all of standard input. A byte-order mark and the spaces
// and line ends around the value are dropped.
bool prompt_hidden(const char *prompt, size_t limit, Buffer *value, Error *error);
