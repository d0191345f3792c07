// Opening and copying trees that an agent may have written. No link is ever followed.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/list.h"

#define AUTO_OPENED AUTO(opened_close)

// A file or folder of the caller's, opened whatever its mode. Start one as `AUTO_OPENED Opened opened = {.fd = -1}`.
typedef struct {
    int fd;
    struct stat status; // with the mode that it had
    bool unlocked;      // its owner has been given rights, which closing takes back
} Opened;

// `rights` are the owner's mode bits that the work needs. Never waits on a pipe. Sets errno when it returns false.
bool opened_open(int folder, const char *name, mode_t rights, Opened *opened);
void opened_close(Opened *opened);

// Opens a relative path for reading. -1, with errno, if any part of it is a link.
int copy_open_below(int folder, const char *path);
// From the position of `source` to its end. Sets errno when it returns false.
bool copy_bytes(int source, int target);
// Copies what the folder `source` holds into the empty folder `target`, sharing blocks where the file system can. Keeps
// links, modes and times of modification. Leaves out pipes, sockets, devices, and what the caller cannot read.
bool copy_tree(int source, int target, Error *error);
