// A git push that carries a secret waits for the person, who sees each ref.
#pragma once

#include "helper/gateway/fetch.h"

// Whether some server might take the request for a push.
bool git_push_is_request(const char *method, const char *path);
// True at once for any other request. The start of the body has been read. A refusal has code 403.
bool git_push_approve(const Fetch *fetch, Error *error);
// If the request is a push by git, refuses it in a way that git shows, and returns true.
bool git_push_refuse(Fetch *fetch, const Error *error);
