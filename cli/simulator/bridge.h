// The two ends of a call of simctl. lib/proto/simctl_protocol.h has the path between them.
#pragma once

#include "lib/base/list.h"

// Inside: makes one call. Returns its exit status, or -1.
int simctl_call(const StringList *words, Error *error);
// Outside, as the caller: serves each EVENT_SIMCTL that the session's CLI passes down `channel`. When that closes, as
// it also does if the CLI is killed, it stops all that the session left running.
bool bridge_serve(int channel, const char *session, Error *error);
