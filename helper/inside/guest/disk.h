// The limits on disk. A file system of the session's own refuses writes by itself. No quota covers the host's, so
// there one file's size is capped, and all that the session has written is added up from time to time.
#pragma once

#include "lib/proto/launch.h"

// Before the command starts. Does nothing without such a limit.
void disk_watch(const Launch *launch, const StringList *writable);
// Once more, when the command has ended with this status.
void disk_settle(int status);
