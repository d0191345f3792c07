// git's smart HTTP protocol, as far as the broker judges it. Nothing here does input or output.
#pragma once

#include "helper/gateway/http.h"

// Whether some server might take the request for a push.
bool smart_http_is_push(const char *method, const char *path);
// Adds a line such as "update refs/heads/main to 1a2b3c4d5e6f" for each command at the start of a push's body.
// False unless the list is whole and well formed.
bool smart_http_parse_push(const char *bytes, size_t size, StringList *changes);
