// What may be shared with an agent. A share comes as a descriptor that the caller opened, and root never opens its path
// for them. So root shares only what the caller could already read.
#pragma once

#include "helper/root/monitor.h"

// Finds the real path of a file or folder that the caller has opened for reading.
bool share_locate(int fd, char path[PATH_MAX], Error *error);
// Checks that the descriptor is at the path that it claims, and that this is none of sandvault's own. With `must_own`,
// it must also belong to the caller and not be a system folder.
bool share_check(const Monitor *monitor, const Share *share, bool must_own, Error *error);
// Checks each share of monitor->plan, and its view.
bool shares_check_plan(const Monitor *monitor, Error *error);
