// A workflow is a session and all the tool calls that come of it. The supervisor of that first session keeps the count
// and the fuse, and each later one asks it before it starts. Nothing inside a sandbox has a say.
#pragma once

#include "helper/supervisor/inside.h"
#include "helper/supervisor/supervisor.h"

// Before the sandbox is built. A refusal has one of lib/proto/protocol.h's REFUSAL codes.
bool workflow_join(Error *error);
// Once the session runs: a tool ends at the fuse, and with the workflow's first session.
void workflow_watch(void);
// Names the outcome of a session that failed after its workflow refused a call.
void workflow_settle(int status);

Handler workflow_tell_place, workflow_admit; // CONTROL_WORKFLOW_PLACE, CONTROL_WORKFLOW_ADMIT
InsideHandler workflow_pass_call;            // INSIDE_TOOL
