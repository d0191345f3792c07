// The certificate authorities by which libcurl verifies a server. The session's own is never among them.
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

// With `only_system`, the caller's extra authorities are left out. `asked_for_certificate` is set if the server asks
// the client for one, where libcurl can tell. False if libcurl refuses an option.
bool server_trust_set(CURL *curl, bool only_system, bool *asked_for_certificate);
