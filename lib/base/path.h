// Paths as text. Nothing here touches the file system.
#pragma once

#include <stdbool.h>

// What follows `folder` in `path`, with no leading slash: "" if they are equal, NULL if `path` lies elsewhere.
// Neither may end in a slash, but for "/" itself.
const char *path_below(const char *path, const char *folder);
// Whether it is absolute, and has no component that is empty, "." or "..".
bool path_is_plain(const char *path);
// Whether one is, or lies in, the other.
bool path_overlaps(const char *first, const char *second);
// The path of `name` in the folder at `path`. In "." that is the name alone.
char *path_join(const char *path, const char *name);
// The last component.
const char *path_name(const char *path);
// Cuts the last component off an absolute path. False if it was "/".
bool path_go_up(char *path);
