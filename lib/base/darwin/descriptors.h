// The descriptors of another process, as lsof finds them. Only its own user and root may ask.
#pragma once

#include <libproc.h>
#include <stdbool.h>
#include <sys/types.h>

// An array to free, which is empty if the process cannot be examined.
struct proc_fdinfo *descriptors_list(pid_t process, size_t *count);
// False if it is no socket, or has been closed meanwhile.
bool descriptors_describe_socket(pid_t process, const struct proc_fdinfo *descriptor, struct socket_fdinfo *info);
