// Whether the service can start a session for the caller, as `status` and `fleet status` report it.
#pragma once

#include "cli/client/service.h"

// Connects `service`, and lists the caller's sessions, as far as it gets.
bool health_check(Service *service, SessionList *sessions, Error *problem);
