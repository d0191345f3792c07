// Starting sandvault's other programs, from the copies that only root can write.
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

// Starts a program as a service account. Returns a socket whose other end the program finds at SERVICE_CHANNEL.
int service_spawn(const char *program, const char *account, Error *error);
// The same for any uid, with one argument or NULL.
int service_spawn_as(const char *program, const char *argument, uid_t uid, gid_t gid, Error *error);
// In a child that has given up root. If the program cannot be run, that goes down `channel` as a failure.
_Noreturn void service_execute(const char *program, const char *argument, int channel);
