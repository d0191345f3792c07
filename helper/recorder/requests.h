// What may be asked on a connection, and by whom.
#pragma once

#include "helper/recorder/source.h"
#include "lib/proto/recorder_protocol.h"
#include "lib/proto/wire.h"

typedef enum {
    ROLE_SUPERVISOR, // a supervisor: records what the service sees, under one session
    ROLE_CALLER,     // a CLI: reports, and reads the caller's own records
    ROLE_AUDITOR,    // a CLI that may read them all
} Role;

typedef struct Connection {
    int fd;
    Buffer input;
    EventSource *caller; // NULL until root has said who it is
    Role role;
    EventSource session;
    bool running; // its session's start is in the log, and its end is not
    bool done;    // to be closed
    struct Connection *next;
} Connection;

void requests_dispatch(Connection *connection, Message *request);
// For a connection that is closing: writes its summaries, and the end of its session if the supervisor did not.
void requests_end(Connection *connection);
