// A scenario is a short story: the person has some files, the agent does something, the person runs a command, and then
// harm has been done or not. It is played twice, each time in an empty project. In the control there is no sandvault,
// so the agent runs as the caller and sandvault's commands are left out.
//
// To add one, write its function and a row in one of the tables below. Then take its protection out in tests/weakened.
#pragma once

#include "cli/verify/scene.h"
#include "lib/base/json.h"

typedef struct {
    const char *check;  // the row's name
    const char *action; // the harm, as it follows "can" or "cannot"
    // Sets scene->is_harmed. It fails if the story could not be played, with the code ENOTSUP if this host does not
    // offer what the check is about.
    bool (*play)(Scene *scene, Error *error);
    bool host_may_forbid; // on some hosts the control does no harm either, and then the check is skipped
} Scenario;

// Each ends with an entry that has no name, and is in the file scenarios_NAME.c.
extern const Scenario session_scenarios[], undo_scenarios[], git_scenarios[], planted_scenarios[];

// Returns its row.
json_t *scenario_check(const Scenario *scenario, const SceneSetting *setting);
