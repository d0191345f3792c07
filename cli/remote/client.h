// --host and --ssh: any command, done by the CLI of another machine.
#pragma once

#include "cli/remote/destination.h"

// Whether one of remote_options was given.
bool remote_is_wanted(const Arguments *arguments);
// These return the exit status, or COMMAND_FAILED.
int remote_run(const Arguments *arguments, Error *error);
// The same, whatever host the arguments name.
int remote_run_at(const Destination *destination, const Arguments *arguments, Error *error);
// Judges the bytes that a far CLI has sent so far. Returns how many of them the greeting ends at, 0 if more must come,
// or -1.
long remote_read_greeting(const char *bytes, size_t size, char version[32], Error *error);
