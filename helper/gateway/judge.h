// Decides whether a request may be made, and with which secrets.
#pragma once

#include "helper/gateway/fetch.h"

// The request has its endpoint and its path, and at the broker its first secret. This reads the start of the body, and
// may wait for the person. An error's code is the status with which to refuse.
bool judge_request(Fetch *fetch, Error *error);
// Its last step: charges the request to its secrets, and gets the values of those that it carries.
bool judge_take_secrets(Fetch *fetch, Error *error);
