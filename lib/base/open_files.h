// The files that this user's processes could still write to, through a descriptor or a shared mapping.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// A file may be told of more than once.
typedef void OpenFileVisitor(void *context, uint64_t device, uint64_t inode, pid_t process);

void open_files_list(OpenFileVisitor *visit, void *context);
// NULL if it cannot be learnt. The process chose this name.
char *open_files_process_name(pid_t process);
