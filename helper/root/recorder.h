// Root's part in the audit log: it starts the recorder when none runs, and vouches for who is on each link to it.
#pragma once

#include "helper/root/monitor.h"

// A bare connection. The recorder stays for as long as it has one.
int recorder_reach(Error *error);
// A link in the caller's name; see lib/proto/recorder_protocol.h. With a `refusal`, the recorder notes that and hangs
// up.
int recorder_connect(const Monitor *monitor, bool for_supervisor, const char *refusal, Error *error);
MonitorHandler recorder_open;
