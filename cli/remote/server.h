// The far side of --host, which sshd starts as the caller. It has no right that a login has not.
#pragma once

#include "lib/base/error.h"

// Answers lib/proto/remote_protocol.h's requests on the standard streams, until the near side goes.
bool remote_serve(Error *error);
