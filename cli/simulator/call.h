// One call that the bridge is serving: running Apple's programs for it, and speaking to its client and its supervisor.
#pragma once

#include "lib/base/buffer.h"

#ifndef APPLE_PROGRAMS
#define APPLE_PROGRAMS "/usr/bin"
#endif
#define XCRUN APPLE_PROGRAMS "/xcrun"
// The first two words of a command.
#define SIMCTL XCRUN, "simctl"

enum { CALL_MAX_BYTES = 64 << 20 }; // of one program's output, or of a screenshot

typedef struct {
    int client, supervisor; // -1 for the bridge's own work. If either closes, the program that is running is ended
    const char *folder;     // the session's own, in the caller's state folder
    int status;             // of the last program
} Call;

// Runs a program as the caller, with none of the caller's environment, and passes its output to the client. Fails if
// it does not run to its end, whatever its status.
bool call_run(Call *call, const char *const *words, Error *error);
// The same, but keeps its standard output, and fails with its standard error unless its status is 0. `output` may be
// NULL.
bool call_run_quietly(Call *call, const char *const *words, Buffer *output, Error *error);
// Sends bytes for the client's standard output or standard error.
bool call_write(const Call *call, int stream, const Buffer *bytes, Error *error);
// True if the person says yes.
bool call_ask(const Call *call, const char *question, Error *error);
