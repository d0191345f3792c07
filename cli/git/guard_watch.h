// When the guard looks, in lib/base/loop.h's loop: on a timer at first, which costs a short session nothing, and then
// only when a watched file or folder changes.
#pragma once

#include "cli/git/guard.h"

// `on_failure` runs once, if something cannot be set aside, and the rounds then end.
void guard_watch_start(Guard *guard, void (*on_failure)(const Error *failure, void *context));
void guard_watch_stop(void);
