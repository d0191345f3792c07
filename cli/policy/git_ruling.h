// What `sandvault why` says of a git remote over SSH. It follows no alias of the caller's SSH configuration.
#pragma once

#include "cli/policy/ruling.h"

// False if `target` is not such a remote. HOST:PATH with no user is one only if it is listed, since it could be a port.
bool ruling_for_git_remote(const LoadedPolicy *loaded, const char *target, Ruling *ruling);
