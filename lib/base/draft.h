// Replacing a file whole: it is written under another name in the same folder, and then renamed into place.
// Each function sets errno when it returns false.
#pragma once

#include <sys/types.h>

#include "lib/base/memory.h"

#define AUTO_DRAFT AUTO(draft_discard)

// Start one as `AUTO_DRAFT Draft draft = {0}`. One that leaves scope uncommitted is deleted.
typedef struct {
    int folder; // a descriptor or AT_FDCWD; not owned
    char *name; // NULL unless the draft exists
    int fd;     // for writing its contents; -1 for a symbolic link, and once closed
} Draft;

// A name beside `path` that no other writer will choose, for writers that hold no lock.
char *draft_unique_name(const char *path);

// Each first removes a file that a crash left under `name`. `mode` is reduced by the umask, as open does.
bool draft_create(Draft *draft, int folder, const char *name, mode_t mode);
bool draft_create_symlink(Draft *draft, int folder, const char *name, const char *target);

// Ends the writing. A network file system may report a full disk only now.
bool draft_close(Draft *draft);
// Closes it if it is open, and renames it to `path`. Call fsync first if the contents must outlast a power cut.
bool draft_commit(Draft *draft, const char *path);
// Leaves errno as it was.
void draft_discard(Draft *draft);
