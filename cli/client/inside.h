// The CLI inside a sandbox, asking its own session's supervisor. lib/proto/protocol.h lists the INSIDE requests.
#pragma once

#include "lib/proto/wire.h"

// Outside a sandbox it is an error with code ENOTCONN.
int inside_connect(Error *error);
// On a connection of its own. Waits for the reply for as long as it takes.
bool inside_call(const Message *request, Message *reply, Error *error);
