// Whether the service can start a session for the caller, as `status` and `fleet status` report it. This changes
// nothing and needs no privilege.
#pragma once

#include "cli/client/service.h"

// Stops at the first problem. `service` and `sessions` are filled in if the check got that far.
bool health_check(Service *service, SessionList *sessions, Error *problem);
