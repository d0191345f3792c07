// Where the caller cannot change a file's owner, each of the account's files is replaced by a copy. All the copies are
// made first, and an original goes only once its copy is on the disk.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "cli/project/acl_share.h"
#include "lib/base/tree.h"
#include "lib/confine/acl.h"

typedef struct {
    const Project *project;
    Transaction *transaction;
    struct stat top;
} TakeBack;

// Both names hold the original's inode number, so a second run finds what the first left, and nothing else.
static char *name_copy(const struct stat *original) {
    return string_format(".sandvault-copy-%llx", (unsigned long long)original->st_ino);
}

static char *name_old(const struct stat *original) {
    return string_format(".sandvault-copied-%llx", (unsigned long long)original->st_ino);
}

// Whether this is an original whose copy has taken its place, and whose deletion was cut short.
static bool is_spent(int folder, const char *name, const struct stat *status) {
    AUTO_FREE char *copy = name_copy(status);
    if (strcmp(name, copy) == 0)
        return true;
    AUTO_FREE char *old = name_old(status);
    return strcmp(name, old) == 0 && fstatat(folder, copy, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) != 0;
}

// What lies in a folder of the account's is copied with that folder.
static bool goes_with_folder(const TakeBack *take_back, int folder) {
    struct stat status;
    if (fstat(folder, &status) != 0 || status.st_uid != take_back->project->uid)
        return false;
    return status.st_dev != take_back->top.st_dev || status.st_ino != take_back->top.st_ino;
}

static bool write_copy(TakeBack *take_back, int folder, const char *name, const struct stat *status, Error *error) {
    AUTO_FREE char *copy = name_copy(status);
    // A copy that was cut short is thrown away: the original is still there.
    if (!tree_remove(folder, copy, error))
        return false;
    sync_set_add_file_system(&take_back->transaction->unsynced, folder);
    if (copy_as_own(folder, name, folder, copy, error))
        return true;
    tree_remove(folder, copy, &(Error){0});
    return false;
}

// A copy that fails here, as on a disk with no room for all of them, is tried again by replace_entry.
static bool copy_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    TakeBack *take_back = context;
    if (status->st_uid != take_back->project->uid || goes_with_folder(take_back, folder))
        return true;
    if (is_spent(folder, name, status))
        return tree_remove(folder, name, error);
    write_copy(take_back, folder, name, status, &(Error){0});
    return true;
}

// A copy has its original's time of modification, so this also shows an edit made since.
static bool has_fresh_copy(int folder, const char *copy, const struct stat *original) {
    struct stat status;
    if (fstatat(folder, copy, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    return S_ISLNK(original->st_mode) || native_modified(&status) == native_modified(original);
}

static bool replace_entry(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    TakeBack *take_back = context;
    if (status->st_uid != take_back->project->uid)
        return true;
    sync_set_add(&take_back->transaction->unsynced, folder);
    // A pipe, socket or device holds no data, and is just deleted.
    if (!S_ISREG(status->st_mode) && !S_ISLNK(status->st_mode) && !S_ISDIR(status->st_mode))
        return tree_remove(folder, name, error);
    AUTO_FREE char *copy = name_copy(status);
    if (!has_fresh_copy(folder, copy, status)) {
        if (!write_copy(take_back, folder, name, status, error))
            return false;
        if (!transaction_sync(take_back->transaction, error))
            return false;
    }
    AUTO_FREE char *old = name_old(status);
    if (S_ISDIR(status->st_mode))
        return transaction_replace(take_back->transaction, folder, copy, name, old, error);
    if (renameat(folder, copy, folder, name) != 0)
        return error_errno(error, "cannot replace %s", name);
    return true;
}

bool acl_share_replace_by_copies(const Project *project, int fd, Transaction *transaction, Error *error) {
    transaction_require_acting(transaction);
    TakeBack take_back = {.project = project, .transaction = transaction};
    if (fstat(fd, &take_back.top) != 0 || !S_ISDIR(take_back.top.st_mode))
        return true;
    // What stops this walk stops the next too, which reports it.
    tree_walk(fd, copy_entry, &take_back, &(Error){0});
    if (!transaction_sync(transaction, error))
        return false;
    return tree_walk(fd, replace_entry, &take_back, error);
}

bool acl_share_take_back(const Project *project, int fd, Transaction *transaction, Error *error) {
    transaction_require_acting(transaction);
    // The ACL entries go first, so that the copies inherit none.
    if (!acl_revoke_tree(fd, &(AclGrant){geteuid(), project->uid, true}, error))
        return false;
    return acl_share_replace_by_copies(project, fd, transaction, error);
}
