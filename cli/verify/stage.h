// The decoys and the throwaway project in which `verify` and `doctor` run their sessions, from start to end.
#pragma once

#include "cli/verify/decoys.h"
#include "lib/policy/policy.h"
#include "lib/proto/project_info.h"

// Makes the decoys where the ceiling lets a project be. From then on SIGINT, SIGTERM and SIGHUP are only noted, so that
// the caller always gets to stage_clear.
bool stage_set(const Policy *ceiling, Decoys *decoys, Error *error);
bool stage_is_interrupted(void);
// Gets the project an account that an earlier trial has emptied, if there is one. A session would take a new one, and
// a Mac that deletes no account would then gain one at every run.
bool stage_open_project(const Decoys *decoys, Project *project, Error *error);
bool stage_remove_project(const Decoys *decoys, Error *error);
// Removes the project, its account and the decoys, and warns of what stays.
void stage_clear(Decoys *decoys);
