// The large files that git-lfs keeps. Each is named by the SHA-256 of its bytes, so it can be checked without git-lfs.
#include <fcntl.h>
#include <unistd.h>

#include "cli/snapshot/strict_parts.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

#define LFS_OBJECTS "lfs/objects"
// In the scratch repository.
#define TRIAL_FILE "sandvault-lfs"

enum { READ_BYTES = 1 << 16 };

static bool hash_contents(StrictRepository *repository, const Entry *file, char id[GIT_ID_TEXT_BYTES], Error *error) {
    if (!strict_open_clean(repository, error))
        return false;
    if (!git_copy_in(repository->store, file, &repository->clean, TRIAL_FILE, error))
        return false;
    AUTO_CLOSE int fd = openat(repository->clean.folder, TRIAL_FILE, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot check a file of git-lfs");
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    unsigned char bytes[READ_BYTES];
    for (ssize_t count = 0; (count = read(fd, bytes, sizeof bytes)) != 0;) {
        if (count < 0)
            return error_errno(error, "cannot check a file of git-lfs");
        crypto_hash_sha256_update(&state, bytes, (size_t)count);
    }
    crypto_hash_sha256_final(&state, bytes);
    sodium_bin2hex(id, GIT_ID_TEXT_BYTES, bytes, crypto_hash_sha256_BYTES);
    return true;
}

static bool take_file(StrictRepository *repository, const char *path, const Entry *file, Error *error) {
    char id[GIT_ID_TEXT_BYTES];
    if (!hash_contents(repository, file, id, error))
        return false;
    AUTO_FREE char *proper = string_format(LFS_OBJECTS "/%.2s/%.2s/%s", id, id + 2, id);
    if (strcmp(path, proper) != 0) {
        strict_leave(repository, path, "its contents do not match its name");
        return true;
    }
    return strict_put_file(repository, path, &repository->clean, TRIAL_FILE, error);
}

// Files are only added. The person's stay, even if the session pruned them.
static bool take_new_files(StrictRepository *repository, const char *path, const Versions *versions, Error *error) {
    const Entry *after = &versions->after;
    if (!versions_may_differ(versions) || after->omitted)
        return true;
    if (after->kind == ENTRY_FILE && !versions->before.kind)
        return take_file(repository, path, after, error);
    if (!entry_is_folder(after))
        return true;
    AUTO(children_free) Children children = {0};
    if (!children_load(repository->store, versions, &children, error))
        return false;
    for (size_t i = 0; i < children.names.count; i++) {
        AUTO_FREE char *below = path_join(path, children.names.items[i]);
        Versions child = children_find(&children, children.names.items[i]);
        if (!take_new_files(repository, below, &child, error))
            return false;
    }
    return true;
}

bool strict_write_lfs_objects(StrictRepository *repository, Error *error) {
    Versions objects;
    if (!versions_find(repository->store, &repository->folder, LFS_OBJECTS, &objects, error))
        return false;
    return take_new_files(repository, LFS_OBJECTS, &objects, error);
}
