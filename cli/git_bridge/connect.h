// Git over SSH, outside: runs one of git's or LFS's services for a listed remote.
#pragma once

#include "cli/git_bridge/call.h"

// Serves GIT_CONNECT, to the end of the conversation.
bool git_connect_serve(GitCall *call, Message *request, Error *error);
