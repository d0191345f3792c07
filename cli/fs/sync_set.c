#include "cli/fs/sync_set.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "cli/fs/native.h"
#include "lib/base/descriptor.h"

static bool covers(const SyncSet *set, dev_t device, ino_t inode) {
    for (size_t i = 0; i < set->count; i++)
        if (set->files[i].device == device && (set->is_whole || set->files[i].inode == inode))
            return true;
    return false;
}

static void keep_one_per_file_system(SyncSet *set) {
    size_t count = set->count;
    set->is_whole = true;
    set->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (covers(set, set->files[i].device, 0))
            descriptor_close(&set->files[i].fd);
        else
            set->files[set->count++] = set->files[i];
    }
}

static void note_failure(SyncSet *set) {
    if (!set->failure)
        set->failure = errno;
}

static void sync_now(SyncSet *set, int fd) {
    bool is_synced = set->is_whole ? native_sync_file_system(fd) : native_sync(fd);
    if (!is_synced)
        note_failure(set);
}

void sync_set_add(SyncSet *set, int fd) {
    struct stat status;
    if (fstat(fd, &status) != 0) {
        note_failure(set);
        return;
    }
    if (set->count == SYNC_SET_MAX_FILES && !covers(set, status.st_dev, status.st_ino))
        keep_one_per_file_system(set);
    if (covers(set, status.st_dev, status.st_ino))
        return;
    int copy = set->count < SYNC_SET_MAX_FILES ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy < 0) {
        sync_now(set, fd);
        return;
    }
    set->files[set->count].fd = copy;
    set->files[set->count].device = status.st_dev;
    set->files[set->count].inode = status.st_ino;
    set->count++;
}

void sync_set_add_file_system(SyncSet *set, int fd) {
    keep_one_per_file_system(set);
    sync_set_add(set, fd);
}

bool sync_set_flush(SyncSet *set, Error *error) {
    for (size_t i = 0; i < set->count; i++)
        sync_now(set, set->files[i].fd);
    int failure = set->failure;
    sync_set_free(set);
    if (!failure)
        return true;
    errno = failure;
    return error_errno(error, "cannot write to the disk");
}

void sync_set_free(SyncSet *set) {
    for (size_t i = 0; i < set->count; i++)
        descriptor_close(&set->files[i].fd);
    *set = (SyncSet){0};
}
