// What may be asked on a link, and by whom.
#pragma once

#include "helper/recorder/source.h"
#include "lib/proto/recorder_protocol.h"
#include "lib/proto/wire.h"

typedef enum {
    LINK_SERVICE, // a supervisor: records what the service sees, under one session
    LINK_CALLER,  // a CLI: reports, and reads the caller's own records
    LINK_AUDITOR, // a CLI that may read them all
} LinkRole;

typedef struct Connection {
    int fd;
    Buffer input;
    Author *caller; // NULL until root has said who it is
    LinkRole role;
    Author session;
    bool running; // its session's start is in the log, and its end is not
    bool done;    // to be closed
    struct Connection *next;
} Connection;

void requests_dispatch(Connection *link, Message *request);
// Records what a link leaves unsaid.
void requests_end(Connection *link);
