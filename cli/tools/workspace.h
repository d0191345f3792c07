// The synthetic workspace of a dry run: a folder that stands in for the project.
#pragma once

#include "cli/tools/tool.h"

// The path relative to the project, or "" for the project itself. NULL if it leaves the project. No link is resolved.
char *workspace_relative(const char *project, const char *path);
// Fills an empty folder with the tool's fixture, or else with copies of the project's files that its command names.
// Adds a sample for each of the example's paths that is still missing, and the folders that the tool may write.
bool workspace_fill(const char *workspace, const char *project, const Tool *tool, Error *error);
// An object with a key for each path in the folder, whose value changes when the entry does.
json_t *workspace_scan(const char *workspace, Error *error);
