// network.confirm: holds a request until the person has seen it and said yes.
#pragma once

#include "helper/gateway/fetch.h"

// Reads the settings. Call it before any thread starts.
void confirm_load(void);
// True at once unless a rule matches, or it is a call to AWS that always waits. The start of the body has been read. A
// refusal has code 403.
bool confirm_request(const Fetch *fetch, Error *error);
