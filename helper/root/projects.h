// A project is an entry in its caller's registry, an account, and two folders: the account's home, and a shared folder
// that the caller owns. Each caller has a registry of their own, so no request can name another caller's project.
//
// There are three kinds, told apart by the path that the registry lists:
//   in place    The usual one, for a folder of the caller's. Its path is that folder's.
//   scratch     One for each caller, for sessions that share no project folder. Its path is "".
//   throwaway   For one ephemeral session: see ephemeral.h. Its path is THROWAWAY_PREFIX and that session's ID.
#pragma once

#include "helper/root/monitor.h"

// Reads the caller's registry into `projects`, and finds one of them. NULL on failure.
Project *project_look_up(const Monitor *monitor, const char *path, ProjectList *projects, Error *error);
