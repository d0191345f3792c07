// Starting sandvault's other programs, none of which ever runs as root. Each is the copy in LAYOUT_PROGRAMS, which only
// root can write. It gets an empty environment, and one socket as SERVICE_CHANNEL. If it cannot be run, the cause
// arrives on that socket as a failed reply.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct {
    const char *name;
    const char *argument; // or NULL
    uid_t uid;
    gid_t gid;
    bool new_session;
} Program;

// The guest, as a project's account, to run no command and take MAINTENANCE messages instead.
Program program_for_maintenance(uid_t account);

// Returns its process ID, or -1. `channel` is its end of the socket.
pid_t program_spawn(const Program *program, int channel, Error *error);
// The same, but makes the socket. Returns our end, or -1. `pid` may be NULL.
int program_open(const Program *program, pid_t *pid, Error *error);
// The same, as one of the service's accounts.
int program_open_service(const char *name, const char *account, Error *error);
// In place of this process, which has given up root already.
_Noreturn void program_become(const char *name, int channel);
