// The server of --host, which sshd starts as the user who logs in. It can do nothing that their login could not.
#pragma once

#include "lib/base/error.h"

// Answers lib/proto/remote_protocol.h's requests on the standard streams, until the client goes.
bool remote_serve(Error *error);
