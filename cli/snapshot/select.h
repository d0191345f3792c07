// From a command line to a project's history, one of its operations, and paths in it.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/ui/command.h"

extern const Option select_options[]; // -C

// Opens the history that holds the ID in the first word, or else that of the project around the working directory.
// If there is none, the error has the code ENOENT.
bool select_history(const Arguments *arguments, History *history, Error *error);
// The operation that the first word names, or else the newest that `accepts`, passing over sessions that changed
// nothing. `none` is the message if there is none. One that was cut short gets its last snapshot here.
Operation *select_operation(const Arguments *arguments, History *history, bool (*accepts)(const Operation *),
                            const char *none, Error *error);
// A session in a linked worktree is in two histories: the worktree's, and the main folder's, which holds its commits.
// Returns the project of the one that is not `project`, if the session changed it and that has not been undone.
char *select_other_half(const char *id, const char *project);
// What follows "--", made relative to the project. No link in the project is followed.
bool select_paths(const Arguments *arguments, const char *project, StringList *paths, Error *error);
// Opens the project's own folder, refusing a link in its place.
int select_open_project(const History *history, Error *error);
