// libssh tries only the first address of a name, where ssh tries each.
#pragma once

#include <stdint.h>

// A connection to the first that answers. -1 if none does, or if there is only one, which libssh then tries and
// explains.
int dial_any_address(const char *name, const char *port, int64_t patience_ms);
