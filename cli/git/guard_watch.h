// When the guard checks, in the event loop of lib/base/loop.h. At first it polls, since a watch is slow to close and
// would cost a short session time. After that it checks only when a watched file or folder changes.
#pragma once

#include "cli/git/guard.h"

// `on_failure` runs once, if something cannot be set aside or the session keeps planting. The checks go on until the
// session has ended.
void guard_watch_start(Guard *guard, void (*on_failure)(const Error *failure, void *context));
void guard_watch_stop(void);
