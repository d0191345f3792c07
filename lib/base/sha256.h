// SHA-256, written as sha256sum writes it. The root helper never links this.
#pragma once

#include <stddef.h>

enum { SHA256_HEX_SIZE = 65 }; // with its NUL

// Returns `hex`.
const char *sha256_hex(const char *bytes, size_t size, char hex[SHA256_HEX_SIZE]);
