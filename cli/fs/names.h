// A folder's names in one buffer, as native_list writes them. Each follows a byte for its type, and ends with a NUL.
#pragma once

#include <sys/stat.h>

#include "lib/base/buffer.h"

// The byte is a d_type, which is the S_IFMT part of a mode shifted by this much.
enum { LISTING_TYPE_SHIFT = 12 };

// The next name after `*at`, which starts as 0. NULL at the end. `type` is 0 if the file system does not say.
const char *listing_next(const Buffer *listing, size_t *at, mode_t *type);
