// A session with --overlay. The CLI and the ceiling speak of the project's own paths. Where the sandbox has a clone at
// another path instead, they are translated here, after they have been judged.
#pragma once

#include "lib/proto/plan.h"

// Checks the supervisor's plan's view, and puts one that stands apart in the project's place.
bool view_accept(Error *error);
// Where the agent finds a path of the project.
char *view_locate(const char *path);
void view_move_masks(Masks *masks);
