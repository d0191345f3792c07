// Whole small files. `folder` is a descriptor or AT_FDCWD.
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "lib/base/buffer.h"

#define AUTO_FOLDER AUTO(folder_close)

// Appends what is left of `fd` to `contents`. More than `limit` bytes is an error with code EFBIG.
bool file_read_descriptor(int fd, size_t limit, Buffer *contents, Error *error);
// The same for a regular file, never waiting on a FIFO. A missing file is an error with code ENOENT.
bool file_read(int folder, const char *path, size_t limit, Buffer *contents, Error *error);
// After a crash the file is the old one or the new one, whole. Writers of one path must hold a lock.
bool file_replace(int folder, const char *path, const void *bytes, size_t size, mode_t mode, Error *error);
// Writes into a file, creating it if `mode` is not 0. For the kernel's control files and for folders no one else sees.
bool file_write_text(int folder, const char *path, const char *text, mode_t mode, Error *error);

// The next name other than "." and "..". NULL at the end, and for a NULL folder.
const char *folder_next(DIR *folder);
void folder_close(DIR **folder);
