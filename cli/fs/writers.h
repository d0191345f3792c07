// Whether a process could still write to a file through a descriptor or a mapping. Replacing such a file would send
// what it writes next to a file that has no name.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define AUTO_WRITERS AUTO(writers_free)

typedef struct {
    uint64_t device, inode;
    pid_t process;
} Writer;

// What the processes that the caller may examine were writing when it was first asked. Start one as
// `AUTO_WRITERS Writers writers = {0}`.
typedef struct {
    Writer *items;
    size_t count;
    bool is_listed;
} Writers;

// Words such as "open for writing in postgres, process 41", or NULL if no process is known to be writing the file at
// the relative `path`. Another user's process is noticed if it holds a lock, or on Linux if the file is the caller's.
char *writers_describe(Writers *writers, int folder, const char *path);
void writers_free(Writers *writers);

// Between writers.c and each platform's writers_native.c.
void writers_add(Writers *writers, uint64_t device, uint64_t inode, pid_t process);
void writers_list(Writers *writers);
// Whether the kernel says that someone has the file open for writing. False where it will not say.
bool writers_ask_kernel(int fd);
// NULL if it cannot be learnt. The process chose this name.
char *writers_process_name(pid_t process);
