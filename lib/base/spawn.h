// Starting a program. Every program that sandvault runs is started here.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"

enum {
    SPAWN_CHANNEL = 3, // the one descriptor that a program can be given beside its standard streams
    SPAWN_DESCRIPTORS,
};

// In place of a descriptor.
enum {
    SPAWN_CLOSED = -1,
    SPAWN_NULL = -2, // /dev/null
};

// Start one with spawn_new, and change what differs. It owns nothing that it points to.
typedef struct {
    const char *const *words;       // the arguments, ending with NULL
    const char *program;            // a path, or a name to find on PATH; at first words[0]
    const char *const *environment; // NULL for ours
    const StringList *variables;    // NAME=VALUE, set on top of the environment; may be NULL
    const char *directory;          // NULL for ours
    // What the program has as each of its descriptors: at first our standard streams. All others are closed.
    int fds[SPAWN_DESCRIPTORS];
    bool new_session;   // it leaves our process group and our terminal
    int terminal;       // becomes the new session's controlling terminal; at first SPAWN_CLOSED, for none
    bool keeps_signals; // what we ignore or block stays so
    bool is_orphan;     // it is not our child, so nobody waits for it
    // spawn_start waits until the program runs, and fails if it cannot. Otherwise the child exits as a shell would,
    // with 125, 126 or 127, after on_failure or with a line on its standard error.
    bool confirms_start;
    // These two are optional, and run in the child. `prepare` comes last before the program, which a failure stops.
    bool (*prepare)(void *context, Error *error);
    void (*on_failure)(const Error *error, void *context);
    void *context;
} Spawn;

Spawn spawn_new(const char *const *words);
// Returns the child's process ID, which is 0 for an orphan, or -1.
pid_t spawn_start(const Spawn *spawn, Error *error);
typedef pid_t SpawnStarter(const Spawn *spawn, Error *error);
// Its first step, which heeds neither is_orphan nor confirms_start. The child writes a failure to `report`, unless that
// is -1.
pid_t spawn_fork(const Spawn *spawn, int report, Error *error);
// The same in place of this process, for one that was forked already.
_Noreturn void spawn_become(const Spawn *spawn);
