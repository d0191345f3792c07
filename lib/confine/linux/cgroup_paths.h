// Where a session's control groups are. Root makes them, and the supervisor reads them.
#pragma once

#include "lib/base/list.h"

#define CGROUPS "/sys/fs/cgroup"
// On v2 a group with processes cannot pass controllers down, so sessions cannot go under the helper's own.
#define CGROUP_UNIFIED_PARENT CGROUPS "/sandvault"

enum { CGROUP_CONTROLLERS = 4 };
extern const char *const cgroup_controllers[CGROUP_CONTROLLERS];

bool cgroup_is_unified(void);
// On v1, one under the helper's own group in each hierarchy, so that its limits still hold. Only the first call reads
// /proc.
void cgroup_find(const char *id, StringList *groups);
// The path of a control file, in whichever group has it. NULL if none has.
char *cgroup_find_file(const StringList *groups, const char *name);
