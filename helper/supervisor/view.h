// A session with --overlay. The CLI and the ceiling speak of the project's own paths. Where the sandbox has a clone at
// another path instead, they are translated here, after they have been judged.
#pragma once

#include "lib/proto/plan.h"

// Checks the view in the supervisor's plan. One at a path of its own becomes the first share, in place of the project.
bool view_accept(Error *error);
// Where the agent finds a path of the project.
char *view_locate(const char *path);
// Gives each mask the path at which the agent finds its file.
void view_move_masks(Masks *masks);
