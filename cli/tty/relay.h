// Carries this process's standard streams and terminal to and from a command's. It runs in lib/base/loop.h.
#pragma once

#include "cli/ui/command.h"
#include "lib/base/loop.h"
#include "lib/proto/launch.h"

// Those that a command gets when sandvault does. A link to another host names each by its place here.
enum { RELAY_SIGNAL_COUNT = 7 };
extern const int relay_signals[RELAY_SIGNAL_COUNT];

// Sees bytes on their way and may change them; what it leaves in `bytes` goes on. `stream` is STREAM_INPUT for all
// that goes in, keys included, and STREAM_TERMINAL for what the command writes to its terminal.
typedef void RelayTap(int stream, Buffer *bytes, void *context);

// How the command's streams should be laid out, to mirror ours, unless `arguments` has --no-terminal.
void relay_describe(const Arguments *arguments, StreamLayout *layout);
// Before relay_begin. Up to four, which run in the order added.
void relay_add_tap(RelayTap *tap, void *context);
// Has `forward` called for each of relay_signals.
void relay_catch_signals(LoopSignalHandler *forward, void *context);
// Takes `streams` over.
void relay_begin(const StreamLayout *layout, Streams *streams);
// A line for the person: at once, or when a full-screen program has left the screen.
void relay_notice(const char *text);
// Delivers what the command has already written, and restores the terminal. False if some output was lost.
bool relay_end(Error *error);
