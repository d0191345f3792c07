// The server behind `sandvault ssh-config`. It runs inside the sandbox and speaks SSH on its standard streams, which
// only the caller's own ssh holds. So it asks for no key, and a client gets no more than the session already has.
#pragma once

#include "lib/base/error.h"

// Returns when the client has gone.
bool server_run(Error *error);
