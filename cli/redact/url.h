// For values.c: URLs of any scheme, such as a database's, taken apart as loosely as their many readers do.
#pragma once

#include <stdbool.h>

typedef enum {
    URL_KEEP_PLACE,  // keep its host, and what else cannot be a secret. It loses its user, if that is not `git`
    URL_PLACEHOLDER, // the same for one on this machine, but with a user and a placeholder for a password. Of any
                     // other, keep the scheme and port
} UrlCleaning;

// NULL if `text` is not a URL.
char *url_clean(const char *text, UrlCleaning cleaning);
// For a name or an address, with or without a port.
bool host_is_loopback(const char *host);
