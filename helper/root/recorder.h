// Root's part in the audit log. It starts the recorder when none runs. Only root can connect to the recorder's socket,
// and it says who will be on a connection before it hands that on. So nobody can write or read under another's name.
#pragma once

#include "helper/root/monitor.h"

// A connection on which nothing has been said, or -1. The recorder keeps running for as long as it has one.
int recorder_reach(Error *error);
// A connection in the caller's name, or -1. One `for_supervisor` may write the events that the service vouches for.
// If `refusal` is not "", the recorder logs that the caller was refused, and hangs up.
int recorder_connect(const Monitor *monitor, bool for_supervisor, const char *refusal, Error *error);
