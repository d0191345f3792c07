// Signing, outside. The format, the program and the key come from the caller's global git settings alone, and the
// program is run as git would run it: see gpg.format and user.signingKey in git-config(1).
#pragma once

#include "cli/git_bridge/call.h"

// Serves GIT_SIGN.
bool git_sign_serve(GitCall *call, Message *request, Error *error);
