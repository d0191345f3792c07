#include "cli/fs/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "cli/fs/copy.h"
#include "lib/base/descriptor.h"

void writers_add(Writers *writers, uint64_t device, uint64_t inode, pid_t process) {
    // The array doubles whenever the count is a power of two.
    if ((writers->count & (writers->count - 1)) == 0)
        writers->items = memory_resize(writers->items, 2 * writers->count + 1, sizeof *writers->items);
    writers->items[writers->count++] = (Writer){device, inode, process};
}

static int compare_files(const void *left, const void *right) {
    const Writer *first = left, *second = right;
    if (first->device != second->device)
        return first->device < second->device ? -1 : 1;
    return (first->inode > second->inode) - (first->inode < second->inode);
}

static const Writer *find_listed(Writers *writers, const struct stat *status) {
    if (!writers->is_listed) {
        writers->is_listed = true;
        writers_list(writers);
        if (writers->count)
            qsort(writers->items, writers->count, sizeof *writers->items, compare_files);
    }
    if (writers->count == 0)
        return NULL;
    Writer wanted = {.device = status->st_dev, .inode = status->st_ino};
    return bsearch(&wanted, writers->items, writers->count, sizeof wanted, compare_files);
}

static char *describe(const char *state, pid_t process) {
    if (process <= 0)
        return string_format("%s in another process", state);
    AUTO_FREE char *name = writers_process_name(process);
    if (!name)
        return string_format("%s in process %d", state, (int)process);
    return string_format("%s in %s, process %d", state, name, (int)process);
}

char *writers_describe(Writers *writers, int folder, const char *path) {
    AUTO_CLOSE int fd = copy_open_below(folder, path);
    // Someone holds a write lease, as a file server does for a client that is writing.
    if (fd < 0 && errno == EWOULDBLOCK)
        return describe("open for writing", 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    const Writer *listed = find_listed(writers, &status);
    if (listed)
        return describe("open for writing", listed->process);
    // This takes no lock. It asks what stands in the way of one, and is answered whoever the holder is.
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        return describe("locked", lock.l_pid);
    return writers_ask_kernel(fd) ? describe("open for writing", 0) : NULL;
}

void writers_free(Writers *writers) {
    free(writers->items);
    *writers = (Writers){0};
}
