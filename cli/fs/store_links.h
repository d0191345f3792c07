// pnpm, uv and Bun fill node_modules and site-packages with hard links into a store in the home. Whoever can write such
// a file changes the store, and every other project that uses it.
#pragma once

#include <sys/stat.h>

#include "lib/base/error.h"

// `folder` is the path of the one that holds the file, or its own.
bool store_link_is_at(const char *folder, const struct stat *status);
// Puts a copy in its place, with the same mode and time. `folder` is open.
bool store_link_separate(int folder, const char *name, const struct stat *status, Error *error);
