#pragma once

#include <stddef.h>

// Returns 0 or an error number.
int launch_activate_socket(const char *name, int **fds, size_t *count);
