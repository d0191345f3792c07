// The processes of this session, as ps and pgrep see them.
#pragma once

#include <sys/types.h>

#include "lib/base/list.h"

#define AUTO_PROCESS_TABLE AUTO(process_table_free)

typedef struct {
    pid_t pid, parent, group, foreground_group;
    uid_t uid;
    gid_t gid;
    int terminal; // the number of its pseudo-terminal, or -1
    char state[4];
    int nice, priority;
    uint64_t started_us; // since 1970
    uint64_t cpu_ms, virtual_bytes, resident_bytes;
    char *name;         // of its file, as the kernel has it: 15 bytes at most
    char *program;      // its first argument
    char *command_line; // all its arguments, with a space between
    // If macOS withholds its arguments, the two above hold the path of its file.
    bool lacks_arguments;
    // The guest is sandvault's own, and killing it would end every session of the project.
    bool is_guest;
} Process;

typedef struct {
    Process *items; // in the order of their IDs
    size_t count;
} ProcessTable;

bool process_table_read(ProcessTable *table, Error *error);
void process_table_free(ProcessTable *table);
