#include "cli/fs/holes.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/descriptor.h"

// No file system has smaller holes, so a file of this size or less is not worth asking about.
enum { SMALLEST_HOLE_BYTES = 4096 };

bool holes_exist(int fd, uint64_t size) {
    if (size <= SMALLEST_HOLE_BYTES)
        return false;
    off_t hole = lseek(fd, 0, SEEK_HOLE);
    lseek(fd, 0, SEEK_SET);
    return hole >= 0 && (uint64_t)hole < size;
}

static Run find_run(int fd, off_t offset) {
    off_t hole = lseek(fd, offset, SEEK_HOLE);
    if (hole != offset)
        return (Run){.end = hole > offset ? (uint64_t)hole : UINT64_MAX};
    // If there is no more data, the hole goes on to the end.
    off_t data = lseek(fd, offset, SEEK_DATA);
    return (Run){.end = data > offset ? (uint64_t)data : UINT64_MAX, .is_hole = true};
}

size_t holes_limit(int fd, Run *run, uint64_t offset, size_t wanted) {
    if (offset >= run->end)
        *run = find_run(fd, (off_t)offset);
    return run->end - offset < wanted ? (size_t)(run->end - offset) : wanted;
}

static bool is_zero(const char *bytes, size_t size) {
    return size > 0 && bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

bool holes_write(int fd, const Run *run, const char *bytes, size_t size) {
    // The hole may have been filled since it was found.
    if (!run->is_hole || !is_zero(bytes, size) || fcntl(fd, F_GETFL) & O_APPEND)
        return descriptor_write_all(fd, bytes, size);
    off_t end = lseek(fd, (off_t)size, SEEK_CUR);
    // A pipe has no holes.
    if (end < 0)
        return descriptor_write_all(fd, bytes, size);
    return ftruncate(fd, end) == 0;
}
