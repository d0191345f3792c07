// A command to run inside, its streams, and how it ended. Root reads none of this.
#pragma once

#include <sys/ioctl.h>
#include <termios.h>

#include "lib/base/list.h"
#include "lib/proto/exit_reason.h"
#include "lib/proto/limits.h"
#include "lib/proto/protocol.h"
#include "lib/proto/seed_files.h"

#define AUTO_LAUNCH AUTO(launch_free)

enum { STREAM_INPUT, STREAM_OUTPUT, STREAM_ERRORS, STREAM_TERMINAL, STREAM_COUNT };

// Which standard streams are a terminal. Each other one is a pipe.
typedef struct {
    bool is_terminal[STREAM_TERMINAL];
    bool merged; // output and errors share one pipe, which keeps their order
    struct termios modes;
    struct winsize size;
} StreamLayout;

// One side's descriptors, with -1 where there is none. The inner side is the command's. The outer side has the other
// end of each pipe, and the master of the terminal.
typedef struct {
    int fds[STREAM_COUNT];
} Streams;

#define NO_STREAMS ((Streams){{-1, -1, -1, -1}})

typedef struct {
    StringList command, environment;
    StringList entry; // if not empty, this runs instead, with the command as further arguments
    SeedFiles seed_files;
    char *directory; // "" for the project's shared folder
    uint64_t umask;
    uint64_t open_files; // the soft limit on descriptors
    StreamLayout layout;
    Limits limits;
    bool detached, is_tool;
    char parent[SESSION_ID_LENGTH + 1]; // the session that called this tool, or ""
} Launch;

typedef struct {
    ExitReason reason;
    int status; // what the CLI exits with
} Outcome;

void launch_put(Message *message, const Launch *launch);
void launch_get(Message *message, Launch *launch);
void launch_free(Launch *launch);

bool stream_layout_has_terminal(const StreamLayout *layout);
void streams_put(Message *message, const Streams *streams);
void streams_get(Message *message, Streams *streams);
void streams_close(Streams *streams);

void outcome_put(Message *message, const Outcome *outcome);
void outcome_get(Message *message, Outcome *outcome);
