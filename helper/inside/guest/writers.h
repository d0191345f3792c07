// Tells a file that the session wrote from one that was written outside, which may hold a secret. Through an idmapped
// mount both belong to the caller, so only the kernel's events can tell. On macOS nothing is known of any file.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/wire.h"

// `group` is root's fanotify group, or -1. It follows only the files whose names match one of the patterns.
void writers_begin(int group, const StringList *name_patterns);
// A folder that cannot be watched is passed over.
void writers_watch(const char *path);
// The fields of the reply to CHANNEL_WRITERS, which count every change up to now.
void writers_put(Message *message);
