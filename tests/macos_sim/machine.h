// The link to machine.py, which plays launchd, the directory service, the system log and Seatbelt.
#pragma once

#include "lib/proto/wire.h"

// The type of every request. Its fields are words, and the first names what is asked for.
enum { MACHINE_REQUEST = 9000 };

// Sends `words`, with `fd` unless it is -1, and waits for a reply. Returns the connection, or -1.
int machine_ask(const char *const *words, int fd, Message *reply, Error *error);

// proc_pidinfo, for PROC_PIDTASKALLINFO.
struct proc_taskallinfo;
int processes_describe(int pid, struct proc_taskallinfo *info);
// proc_pidinfo, for the descriptors or the mapped files of any process of the caller's.
int open_files_describe(int pid, int flavor, uint64_t address, void *buffer, int size);
