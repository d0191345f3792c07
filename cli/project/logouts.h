// After `sandvault logout`, a project's own login is to come back. Only the account can write its home, so each project
// gets a note, and its next session of any kind does the work.
#pragma once

#include "cli/project/project.h"
#include "lib/base/json.h"

// Notes in each project that the agent's login, which `login` describes as a preset's agent.login does, has gone.
bool logouts_add(const ProjectList *projects, const char *agent, const json_t *login, Error *error);
// The project's notes, as a JSON object that maps each agent to its agent.login. NULL if there is none.
char *logouts_read(const Project *project);
void logouts_clear(const Project *project);
