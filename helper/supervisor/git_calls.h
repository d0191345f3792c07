// The supervisor's part in git over SSH and in signing: it checks the policy, limits and records the calls, and asks
// the person for the bridge. lib/proto/git_protocol.h has the whole path.
#pragma once

#include "helper/supervisor/inside.h"
#include "lib/git/lfs.h"

InsideHandler git_calls_pass; // INSIDE_GIT
// The key of the tickets that the bridges seal. It is made on first use.
const LfsKey *git_calls_lfs_key(void);
