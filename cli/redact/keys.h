// Where people keep their keys. Nothing there is ever shared unasked, or suggested.
#pragma once

#include <stdbool.h>

// By its path alone: whether a real path is, holds or lies in one of the usual places, or has a key's name.
bool keys_lie_at(const char *path);
// The same, and by what it holds: each file is searched. One that cannot be searched counts as a key.
bool keys_may_lie_in(const char *path);
