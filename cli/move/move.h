// A project whose folder has moved keeps its account, its history and the trust in its policy.
#pragma once

#include "cli/project/project.h"

// `to` is a real path. If nothing is there and the project's folder is still in its place, that is renamed too.
// It refuses, with nothing changed, while a session runs. If it is cut short, running it again finishes it.
bool project_move(Service *service, const Project *project, const char *to, Error *error);
// For a place that is no project yet: if it is one that has been renamed, moves that, tells the person, and brings
// `place` up to date.
bool project_follow_move(Service *service, Place *place, Error *error);
// The same for a command that starts no session. `folder` may be NULL. It asks the helper only if something has moved.
bool project_follow_move_at(const char *folder, Error *error);
