// An app's way out of the sandbox. The agent's own process reads it, under the session's profile, so it can hold
// nothing that is hidden. The bridge writes only plain files and folders, where no agent can change them.
#pragma once

#include "lib/base/error.h"

// Inside: sends the app at `path`.
bool app_send(int bridge, const char *path, Error *error);
// In the bridge: writes what a hostile `client` sends into the empty `folder`. Returns the name of the one folder that
// it made there, which is plain and ends in .app, or NULL.
char *app_receive(int client, int folder, Error *error);
