// RUNS AS ROOT: what `setup` and `uninstall` do for the recorder. They never start it: the helper does, when needed.
#pragma once

#include "lib/base/error.h"

// Makes its two folders, which only its account can enter, and the auditors' group.
bool recorder_install(Error *error);
// Has it sign what it has written and end, and waits for that. Does nothing if it is not running.
bool recorder_stop(Error *error);
