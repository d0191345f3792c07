// The headers of a judged request, as its server is to get them. This is where a secret's value enters a request.
#pragma once

#include "helper/gateway/fetch.h"

// Adds a name and a value for each. Those that frame the request, and Accept-Encoding, are left to whoever sends it.
void request_headers_list(const Fetch *fetch, StringList *names, StringList *values);
// Whether it is a POST with a header that names another method. That is left out, which would change what it does.
bool request_headers_override_method(const HttpHead *head);
