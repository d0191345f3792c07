// What git holds of a file in a work tree.
#pragma once

#include "lib/base/buffer.h"

// Appends the version of the file at `path` that is in the index of its repository, whose work tree is `top` or lies in
// it. False if git does not track it, or that version is over `limit` or cannot be read. An agent may have written it.
bool git_read_tracked(const char *top, const char *path, size_t limit, Buffer *contents);
