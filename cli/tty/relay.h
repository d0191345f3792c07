// Carries this process's standard streams and terminal to and from a command's. It runs in lib/base/loop.h's loop.
#pragma once

#include "cli/tty/pump.h"
#include "cli/tty/terminal.h"
#include "lib/base/loop.h"
#include "lib/proto/launch.h"

// The signals that a command gets when sandvault does. The protocol of --host names each by its index here.
enum { RELAY_SIGNAL_COUNT = 7 };
extern const int relay_signals[RELAY_SIGNAL_COUNT];

// Sees bytes on their way and may change them; what it leaves in `bytes` goes on. `stream` is STREAM_INPUT for all
// that goes in, keys included, and STREAM_TERMINAL for what the command writes to its terminal.
typedef void RelayTap(int stream, Buffer *bytes, void *context);

// Start one with relay_new. The loop points into it, so it must stay where it is from relay_begin to relay_end.
typedef struct {
    struct {
        RelayTap *run;
        void *context;
    } taps[4];
    size_t tap_count;
    Streams ends;                // our ends of the command's pipes
    Pump pipes[STREAM_TERMINAL]; // one for each standard stream
    Terminal terminal;
    bool is_running;         // from relay_begin to relay_end
    StringList held_notices; // until standard error has room
    // A stream may be a pipe to the command and yet a terminal here, as with -T.
    bool ends_at_terminal[STREAM_TERMINAL];
    ClipboardFilter typed;
    Escapes shown[STREAM_TERMINAL];
    // Set this if our terminal only feeds a log. The pipes' bytes then stay exact, and whoever shows the log filters
    // them.
    bool feeds_log;
} Relay;

// How the command's streams should be laid out to match ours. With `pipes_only` none is a terminal.
void relay_describe(bool pipes_only, StreamLayout *layout);
// For a command that is to run on another host, whose own sandvault prints notices among its output: tells that one, by
// a variable, which of its pipes end at our terminal.
void relay_name_terminals(StringList *environment);
// Has `forward` called for each of relay_signals.
void relay_catch_signals(LoopSignalHandler *forward, void *context);

// Call it last of all, with the exit status. If Ctrl-C has ended the command, it ends this process by SIGINT too, which
// is how a shell knows to leave its loop or its script.
void relay_pass_on_interrupt(int status);

Relay relay_new(void);
// Before relay_begin. Up to four, which run in the order added.
void relay_add_tap(Relay *relay, RelayTap *tap, void *context);
// Takes `streams` over.
void relay_begin(Relay *relay, const StreamLayout *layout, Streams *streams);
// A line for the person: at once, or when a full-screen program has left the screen, or standard error has room. It
// works before relay_begin and after relay_end too.
void relay_notice(Relay *relay, const char *text);
// Delivers what the command has already written, and restores the terminal. False if some output was lost.
bool relay_end(Relay *relay, Error *error);
