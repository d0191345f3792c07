// Finding one of the caller's running sessions: by the start of its ID, or as the latest of the project here.
#pragma once

#include "cli/client/service.h"

// `typed` is the start of an ID, or NULL for the latest session of the working directory's project.
bool running_session_find(const Service *service, const char *typed, SessionInfo *found, Error *error);
// Finds it over a connection of its own, and returns a socket that takes CONTROL messages, or -1.
int running_session_connect(const char *typed, SessionInfo *found, Error *error);
