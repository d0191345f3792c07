// What Linux and macOS do differently with files.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "cli/fs/names.h"

enum { NATIVE_MAX_LISTING_BYTES = 256 << 20 };

// In nanoseconds. The owner can set the time of modification; only the kernel sets the time of change.
int64_t native_modified(const struct stat *status);
int64_t native_changed(const struct stat *status);
// When the file at `path`, whose status this is, was made. 0 if the file system does not say.
int64_t native_born(const char *path, const struct stat *status);
// Whether the file system of `path` never gives an inode's number to a second file.
bool native_has_unique_inodes(const char *path);
// What lstat says of `name`, in an open folder on `device`. `mount` is 0 unless that is a mount point. Then it is a
// digest that tells two file systems apart even if their top folders have one inode number. Sets errno if it fails.
bool native_status(int folder, dev_t device, const char *name, struct stat *status, uint16_t *mount);
// Under a POSIX ACL the group's bits of a mode show the ACL's mask, which sharing by ACL raises. This lowers them to
// what the group may really do, and returns whether the open file has an ACL.
bool native_plain_mode(int fd, mode_t *mode);
// Whether the file has capabilities, which Linux gives to whoever runs it. A link is not followed. It is also true if
// a folder on the way is closed.
bool native_has_capabilities(const char *path);
// Makes the new file `name` share the blocks of `source`. False, leaving nothing, where the file system cannot.
bool native_clone(int source, int folder, const char *name);
typedef enum { WRITING_NO, WRITING_YES, WRITING_UNKNOWN } Writing;
// Whether any process has this file open or mapped for writing. `fd` is open for reading alone.
Writing native_is_being_written(int fd);
// Whether overlayfs has marked this folder of an upper layer as hiding the one below.
bool native_is_opaque(int folder);
// Whether a sandbox can show a folder at another path.
bool native_can_mount(void);
// Whether overlayfs could keep an upper layer in this folder.
bool native_suits_overlayfs(int folder);

// Those of the rest that return false set errno.

// Appends the names in a folder that has just been opened, without "." and "..", for listing_next. A folder that has
// been deleted is empty. Beyond NATIVE_MAX_LISTING_BYTES it fails with EFBIG.
bool native_list(int folder, Buffer *listing);
// Waits until a file's contents, or a folder's names, are on the disk itself and not only in its cache.
bool native_sync(int fd);
// The same for all that has been written to the file system of `fd`.
bool native_sync_file_system(int fd);
// A rename that fails with EEXIST where it would replace something.
bool native_rename_new(int folder, const char *name, int new_folder, const char *new_name);
// Exchanges two names in one step. Not every file system can.
bool native_exchange(int folder, const char *first, const char *second);
// Gives an empty file this size, and blocks for all of it, without writing them.
bool native_allocate(int fd, uint64_t size);
bool native_is_mount_point(int folder, const char *name);
