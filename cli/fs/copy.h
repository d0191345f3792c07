// Opening and copying trees that an agent may have written. No link is ever followed.
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "lib/base/list.h"

#define AUTO_OPENED AUTO(opened_close)

// A file or folder that is open even if its mode shuts out its owner, the caller. Start one as
// `AUTO_OPENED Opened opened = {.fd = -1}`.
typedef struct {
    int fd;
    struct stat status; // with the mode that it had
    bool unlocked;      // its mode has been widened, and opened_close puts it back
} Opened;

// `rights` are the owner's mode bits that the work needs. Never waits on a pipe. Sets errno when it returns false.
bool opened_open(int folder, const char *name, mode_t rights, Opened *opened);
void opened_close(Opened *opened);

// Opens a relative path for reading. -1, with errno, if any part of it is a link.
int copy_open_below(int folder, const char *path);
// A rename that replaces nothing, even of a folder whose mode forbids moving it. Sets errno when it returns false.
bool copy_rename(int folder, const char *name, int new_folder, const char *new_name);

// Both of these keep links and times of modification, leave out pipes, sockets and devices, and fail on folders that
// are nested deeper than TREE_MAX_DEPTH.

// Copies what the folder `source` holds into the empty folder `target`, sharing blocks where the file system can. Keeps
// modes. Leaves out what the caller cannot read, so never delete the original on the strength of this.
bool copy_tree(int source, int target, Error *error);
// Copies the file, link or tree `name` to `new_name`, as the caller's own and with plain modes. Fails on anything that
// it cannot read, so that after a success the original can be deleted.
bool copy_as_own(int source, const char *name, int target, const char *new_name, Error *error);
