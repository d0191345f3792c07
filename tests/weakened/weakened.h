// Test-only: see mk/weakened.mk.
#pragma once

#include <fcntl.h>
#include <string.h>

#include "lib/base/file.h"

// Starts the definition of what the linker calls in place of `name`. REAL(name) is then the product's.
#define WRAP(type, name, parameters)                                                                                   \
    type __real_##name parameters;                                                                                     \
    type __wrap_##name parameters;                                                                                     \
    type __wrap_##name parameters
#define REAL(name) __real_##name

// The file names the walls to leave out. It is under /etc so that it can be read inside a sandbox too.
static inline bool is_weakened(const char *wall) {
    AUTO_BUFFER Buffer walls = {0};
    return file_read(AT_FDCWD, "/etc/weakened-walls", 1024, &walls, &(Error){0}) && strstr(buffer_text(&walls), wall);
}
