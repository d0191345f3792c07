// The parts of sandvault-guest, which runs as the project's account.
#pragma once

#include <sys/types.h>

#include "lib/confine/confine.h"
#include "lib/proto/launch.h"
#include "lib/proto/protocol.h"

// command.c: makes the command's terminal and pipes, and starts it as the leader of a new session.
pid_t command_start(const Launch *launch, Streams *outer, Error *error);
// Delivers a signal as a terminal or a shell would: an interrupt, quit or hang-up to the command's process group, and
// any other to the command alone.
void command_signal(pid_t command, int signal);

// maintenance.c: serves MAINTENANCE messages until the channel closes.
void maintenance_serve(void);

// processes.c, one for each platform.
// Call it before anything starts. It makes sure that every process of the session can be found again.
bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error);
// Call it once the command has started.
void processes_follow(pid_t command);
// Whether a process of this session holds the TCP connection from the one port of 127.0.0.1 to the other.
bool processes_have_connection(uint16_t from, uint16_t to);
// Signals every process of this session but the guest, and none of another session's.
void processes_signal_all(int signal);
// Kills the same processes, and returns when all are gone.
void processes_end_all(void);
