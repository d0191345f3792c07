// The guest runs as the project's account.
#pragma once

#include <sys/types.h>

#include "lib/confine/confine.h"
#include "lib/proto/launch.h"
#include "lib/proto/protocol.h"

// command.c: makes the command's terminal and pipes, and starts it as the leader of a new session.
pid_t command_start(const Launch *launch, Streams *outer, Error *error);
// As a terminal or a shell would deliver it: an interrupt to its process group, and others to the command alone.
void command_signal(pid_t command, int signal);

// errand.c: serves MAINTENANCE messages until the channel closes.
void maintenance_serve(void);

// The platform's part. Before anything starts: makes sure that every process of the session can be found again.
bool processes_adopt(const Launch *launch, const Confinement *confinement, Error *error);
// Once the command has started.
void processes_follow(pid_t command);
// Every process of this session but the guest, and none of another's.
void processes_signal_all(int signal);
// Kills them, and returns when all are gone.
void processes_end_all(void);
