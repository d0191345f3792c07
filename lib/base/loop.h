// One event loop per process, for programs that watch a handful of descriptors.
// A handler may add or remove any watch or timer, its own included.
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

typedef void LoopHandler(void *context);
typedef void LoopSignalHandler(int signal, void *context);

// `event` is POLLIN or POLLOUT; a hang-up counts as either. Watching the same pair again replaces the handler.
void loop_watch(int fd, short event, LoopHandler *handler, void *context);
void loop_unwatch(int fd, short event);
// Runs once. Setting the same handler and context again moves the timer.
void loop_after(int64_t milliseconds, LoopHandler *handler, void *context);
void loop_cancel(LoopHandler *handler, void *context);
// Catches and unblocks `signal`. The handler runs in the loop, so it may call anything.
void loop_on_signal(int signal, LoopSignalHandler *handler, void *context);
// Whether the last such signal that was caught came from a terminal, and not from a process.
bool loop_signal_was_typed(int signal);
// Dispatches until loop_stop is called.
void loop_run(void);
void loop_stop(void);
// Forgets every watch and timer, and gives caught signals their default action: after a fork, or between sessions.
void loop_reset(void);
