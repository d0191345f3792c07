// The git repositories that a secret opens.
#pragma once

#include "lib/policy/policy.h"

// Adds the whole path of each, such as "/acme/app": those in `repositories`, and the url itself if it ends in ".git".
void secret_list_repositories(const Secret *secret, const BaseUrl *url, StringList *paths);
// Whether a request is one that fetch or push makes of `repository`. Both paths are normalised, and ".git" is optional.
bool repository_takes_request(const char *repository, const char *method, const char *path);
