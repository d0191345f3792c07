// A project is an entry in its caller's registry, an account, and two folders: the account's home, and a shared folder
// that the caller owns. Each caller has a registry of their own, so no request can name another caller's project.
#pragma once

#include "helper/root/monitor.h"

// Reads the caller's registry into `projects`, and finds one of them. NULL on failure.
Project *project_look_up(const Monitor *monitor, const char *path, ProjectList *projects, Error *error);
