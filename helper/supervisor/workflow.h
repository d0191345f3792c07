// A workflow is a session and all the tool calls that come of it. The supervisor of that first session keeps the count
// and the fuse, and each later one asks it before it starts. Nothing inside a sandbox has a say.
#pragma once

#include "helper/supervisor/inside.h"
#include "helper/supervisor/supervisor.h"

// Call it before the sandbox is built. A refusal has one of lib/proto/protocol.h's REFUSAL codes.
bool workflow_join(Error *error);
// Call it once the session runs. It ends a tool when the fuse blows, or when the workflow's first session ends.
void workflow_watch(void);
// Call it when the command has ended. If it failed after its workflow had refused a call, that becomes the exit reason.
void workflow_finish(int status);

Handler workflow_tell_place;      // CONTROL_WORKFLOW_PLACE
Handler workflow_admit;           // CONTROL_WORKFLOW_ADMIT
InsideHandler workflow_pass_call; // INSIDE_TOOL
