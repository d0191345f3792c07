// What `setup` and `uninstall` do for the recorder. The helper starts it whenever it is needed.
#pragma once

#include "lib/base/error.h"

// Its two folders, which are its account's alone, and the auditors' group.
bool recorder_install(Error *error);
// Has it sign what it has written and end, and waits for that. Nothing happens if none runs.
bool recorder_stop(Error *error);
