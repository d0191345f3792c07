// Copying a sparse file so that its holes stay holes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// A stretch of a file that is all data or all hole. Start one as {0}.
typedef struct {
    uint64_t end;
    bool is_hole;
} Run;

// Whether the file has a hole in its first `size` bytes. Leaves it at its start.
bool holes_exist(int fd, uint64_t size);
// Moves `run` on to the one at `offset`, if it has ended, and returns how many of `wanted` bytes lie in it. This moves
// the file's position, so read it with pread.
size_t holes_limit(int fd, Run *run, uint64_t offset, size_t wanted);
// Appends bytes that were read from `run`, as a hole if they were one. Sets errno when it returns false.
bool holes_write(int fd, const Run *run, const char *bytes, size_t size);
