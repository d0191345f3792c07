#include "lib/base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

bool draft_create(Draft *draft, int folder, const char *name, mode_t mode) {
    unlinkat(folder, name, 0);
    // O_EXCL also refuses a symbolic link that has been put there since.
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return false;
    *draft = (Draft){.folder = folder, .name = string_copy(name), .fd = fd};
    return true;
}

bool draft_close(Draft *draft) {
    if (draft->fd < 0)
        return true;
    return close(descriptor_take(&draft->fd)) == 0;
}

bool draft_commit(Draft *draft, const char *path) {
    if (!draft_close(draft))
        return false;
    if (renameat(draft->folder, draft->name, draft->folder, path) != 0)
        return false;
    memory_release(&draft->name);
    return true;
}

void draft_discard(Draft *draft) {
    if (!draft->name)
        return;
    int saved = errno;
    descriptor_close(&draft->fd);
    unlinkat(draft->folder, draft->name, 0);
    memory_release(&draft->name);
    errno = saved;
}
