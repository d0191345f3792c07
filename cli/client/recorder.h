// The CLI's way to the recorder.
#pragma once

#include "lib/base/error.h"

// A new connection, made by the helper; see lib/proto/recorder_protocol.h. With no helper running, the error's code is
// ECONNREFUSED.
int recorder_client_open(Error *error);
// Whether the log could take a session's start now.
bool recorder_client_check(Error *error);
