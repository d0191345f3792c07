// The limits on disk space and on the number of files. A file system that was made for the session refuses writes by
// itself. The host's file systems have no quota, so there the size of a single file is capped, and all that the
// session has written is added up from time to time.
#pragma once

#include "lib/proto/launch.h"

// Call it before the command starts. It does nothing if the session has neither limit.
void disk_watch(const Launch *launch, const StringList *writable);
// Checks a last time, after the command has ended with this status.
void disk_finish(int status);
