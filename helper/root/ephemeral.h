// The account of an ephemeral session. Where shares are idmapped, nothing on disk ever names it, so root makes one up
// that no database lists. An ACL does name it, so with ACLs it is the real account of a throwaway project.
#pragma once

#include "helper/root/monitor.h"

// Whether the session's account is a made-up one.
static inline bool ephemeral_is_unlisted(const Plan *plan) {
    return plan->ephemeral && plan->sharing != SHARING_ACL;
}

// Makes one up, in monitor->project. The error has code ENOTSUP where the platform cannot.
bool ephemeral_choose(Monitor *monitor, Error *error);
