// The client of --host and --ssh: it has any command done by the CLI of another machine.
#pragma once

#include "cli/remote/destination.h"

enum { SERVER_VERSION_SIZE = 32 };

// Whether one of remote_options was given.
bool remote_is_wanted(const Arguments *arguments);
// These return the exit status, or COMMAND_FAILED.
int remote_run(const Arguments *arguments, Error *error);
// The same at `destination`, whatever host the arguments name.
int remote_run_at(const Destination *destination, const Arguments *arguments, Error *error);
// Looks for the greeting in what the server has sent so far, and copies the server's version from it. Returns the
// offset of the greeting's end, or 0 if more must come, or -1.
long remote_read_greeting(const char *bytes, size_t size, char version[SERVER_VERSION_SIZE], Error *error);
