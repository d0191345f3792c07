// Seatbelt reports a denial only to the system log, which only an administrator can follow. So root runs `log stream`
// for the session, and hands its output on unread.
#pragma once

#include "lib/base/error.h"

// Returns a pipe that carries one session's denials, a line of JSON each, or -1. Closing `lifeline` ends what feeds it.
// It is a pipe because it waits unread in a message for a time, and macOS may destroy a socket that does.
int system_log_follow(const char *id, int *lifeline, Error *error);
