#pragma once

#include <stddef.h>

enum { CTL_KERN = 1, KERN_PROCARGS2 = 49 };

// For a process's arguments alone.
int sysctl(const int *name, unsigned length, void *value, size_t *size, const void *new_value, size_t new_size);
