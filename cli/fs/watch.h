// Watching folders for new entries, and files for writes. Handlers run in the event loop of lib/base/loop.h.
// On Linux, closing a watch takes the kernel several milliseconds, so a session that may be short opens one late.
#pragma once

#include "lib/base/error.h"

typedef struct Watch Watch;

// `name` was made in `folder` or moved there. Where the platform does not say which, `name` is NULL. Both are NULL
// when events were lost or a watched folder moved, so that everything needs another look.
typedef void WatchHandler(const char *folder, const char *name, void *context);

// NULL when the user has too many watches. The caller then has to poll.
Watch *watch_open(WatchHandler *handler, void *context, Error *error);
// Subfolders are not watched. Adding a folder again, perhaps under a new name, is harmless. A link is not followed.
bool watch_add(Watch *watch, const char *folder, Error *error);
// The same for writes to a file, by any of its names. The handler gets its path as `folder`, and no `name`.
bool watch_add_file(Watch *watch, const char *file, Error *error);
// Not from within the handler. `watch` may be NULL.
void watch_close(Watch *watch);
