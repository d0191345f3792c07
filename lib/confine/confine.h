// A process confines itself and all that it starts, for good. On Linux it also stops being dumpable or traceable.
#pragma once

#include <limits.h>

#include "lib/base/list.h"
#include "lib/proto/wire.h"

#define AUTO_CONFINEMENT AUTO(confinement_free)

typedef struct {
    StringList read;    // paths to read and run; one that does not exist is passed over
    StringList write;   // paths to change as well
    StringList sockets; // paths where Unix sockets of processes outside this confinement may be reached
    bool network;       // may make IP sockets
    bool programs;      // may run other programs
    bool nesting;       // may make user namespaces
    // For a session on macOS, these stand in for all of the above.
    char *profile;         // Seatbelt's, or NULL
    StringList parameters; // a key, its value, and so on
    bool unconfined;       // apply nothing
    // On Linux, leave the seccomp filter to the caller: see linux/seccomp.h. It does not travel in a message.
    bool defers_filter;
    // If set, gets a sentence for each rule that this macOS refuses and no wall needs. It does not travel in a message.
    StringList *warnings;
} Confinement;

// Fails, naming the missing kernel feature, rather than confine less.
bool confine_self(const Confinement *confinement, Error *error);
// Whether this kernel can refuse a Unix socket by its path. If not, the CLI hides the sockets in a share.
bool confine_restricts_sockets(void);
// Where macOS keeps this account's caches and temporary files, which only a process of the account can ask.
bool confine_find_user_folder(char folder[PATH_MAX]);
// What confines here, such as "Landlock ABI 6 and seccomp". NULL, with the fix, if something is missing.
char *confine_describe(Error *error);

void confinement_put(Message *message, const Confinement *confinement);
void confinement_get(Message *message, Confinement *confinement);
void confinement_free(Confinement *confinement);
