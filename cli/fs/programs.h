// Starting a program as the caller, where no agent could have written it or what it loads. The CLI starts every program
// here: `make layers` refuses a call of spawn_start anywhere else in it.
#pragma once

#include "lib/base/spawn.h"

// The path of the first program of that name on the caller's PATH that no agent could have written, nor its
// interpreter. A name with a slash stands for itself. It tells the person of one that it passes over.
// NULL if there is none: the error's code is then ENOENT if nothing has that name, and EPERM if something was refused.
char *program_find(const char *name, Error *error);
// The path of `sandvault`, or of another of our programs. If an agent could have written the installation that is
// running, it is root's copy. NULL if there is none.
char *program_find_own(const char *name, Error *error);
// Fails if a command line for the shell names a file that an agent could have written.
bool program_check_command(const char *command, Error *error);

// spawn_start, for the program that program_find gives. The environment, ours or the spawn's own, goes without
// whatever leads to an agent's files; `variables` are set as they are. It starts in "/" unless a directory is named.
pid_t program_start(const Spawn *spawn, Error *error);
// spawn_start for `sandvault` itself, whatever `program` says. It keeps the working directory, and all of the
// environment but what steers the loader, since it makes these checks again.
pid_t program_start_self(const Spawn *spawn, Error *error);
// spawn_start with no check, for the parts of the CLI that run as the agent's account. It fails anywhere else.
pid_t program_start_in_sandbox(const Spawn *spawn, Error *error);
