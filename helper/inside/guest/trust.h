// The files of certificate authorities that programs in the session read. The session's own authority is the gateway's,
// which starts only when it is needed. So on Linux the files start empty, under a lease: the kernel makes the first
// program that opens one wait, and tells the guest, which then fills them.
#pragma once

#include "lib/base/error.h"

// Call it before the guest is confined. `certificates` are the caller's and the system's, or "" for the system's alone.
bool trust_prepare(const char *certificates, bool has_authority, Error *error);
// Call it after that, and before anything else is asked of the supervisor.
void trust_finish_preparing(void);
// Fills the files now, since the guest would otherwise wait for itself. False if they were full already.
bool trust_fill(void);

// PLATFORM/trust.c
// Whether whoever opens the file will wait until trust_release_lease, while `on_open` runs in the loop.
bool trust_take_lease(int fd, void (*on_open)(int signal, void *context));
void trust_release_lease(int fd);
// Opens the file with the roots that programs would trust if there were no sandbox, or returns -1.
int trust_open_system_roots(void);
// The real path at which the session's bundle is to cover those roots, or NULL if it cannot.
char *trust_find_mount_point(int roots);
