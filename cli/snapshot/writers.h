// Whether a process could still write to a file through a descriptor or a mapping. Replacing such a file would send
// what it writes next to a file that has no name.
#pragma once

#include <sys/types.h>

#include "lib/proto/session_info.h"

typedef struct {
    uint64_t device, inode;
    pid_t process;                       // one of the caller's, or 0
    char session[SESSION_ID_LENGTH + 1]; // or else one of the caller's sessions
} Writer;

typedef struct {
    Writer *items;
    size_t count;
    bool is_listed;
} WriterList;

// Each list is made when it is first needed. Start one as all zero.
typedef struct {
    WriterList own, in_sessions;
} Writers;

// Words such as "open for writing in postgres, process 41", or NULL if no process is known to be writing the file at
// the relative `path`. Another user's process is noticed if it holds a lock, or on Linux if the file is the caller's.
char *writers_describe(Writers *writers, int folder, const char *path);
// A quick test that opens nothing, for the many files of a folder. It knows of the caller's processes and sessions
// alone.
bool writers_may_have(Writers *writers, uint64_t inode);
void writers_free(Writers *writers);
