// A control group for each session, on cgroup v2 or v1.
#pragma once

#include "lib/proto/limits.h"

// Makes the session's group, and moves this process into it.
bool cgroup_join(const char *id, Error *error);
// Memory, processes and the share of the processor.
bool cgroup_limit(const char *id, const Limits *limits, Error *error);
// Waits a little for dying processes to leave. False if the group remains.
bool cgroup_remove(const char *id);
