#include "helper/inside/guest/disk.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/tree.h"
#include "lib/proto/protocol.h"

#ifdef __APPLE__
#define st_ctim st_ctimespec
#endif

enum {
    WATCH_MS = 100,
    REST_PER_WALK = 10,    // so that adding up takes at most a tenth of a core
    SPARE_BYTES = 1 << 20, // the most by which a file system made for the session is larger than its limit
    SPARE_FILES = 4096,
};

typedef struct {
    uint64_t bytes, files;
} Amount;

static Amount limit; // 0 for none
static StringList folders;
static struct timespec session_start;

// Tells the supervisor of the first limit that is met, and of the first that must end the session.
static void report(LimitKind kind, bool must_end) {
    static bool has_reported, has_asked_to_end;
    if (has_asked_to_end)
        return;
    if (has_reported && !must_end)
        return;
    has_reported = true;
    has_asked_to_end = must_end;
    AUTO_MESSAGE Message message = {.type = GUEST_LIMIT};
    wire_put_number(&message, kind == LIMIT_FILES);
    wire_put_number(&message, must_end);
    wire_send(SERVICE_CHANNEL, &message, &(Error){0});
}

// Whether the file system is so small that it holds the session to its limits by itself.
static bool is_bounded(const struct statvfs *system) {
    uint64_t size = (uint64_t)system->f_blocks * system->f_frsize;
    if (limit.bytes && size > limit.bytes + SPARE_BYTES)
        return false;
    if (!limit.files)
        return true;
    // One with no fixed number of inodes gives 0.
    return system->f_files != 0 && system->f_files <= limit.files + SPARE_FILES;
}

static bool changed_in_session(const struct stat *status) {
    if (status->st_ctim.tv_sec != session_start.tv_sec)
        return status->st_ctim.tv_sec > session_start.tv_sec;
    return status->st_ctim.tv_nsec >= session_start.tv_nsec;
}

static bool add_if_changed(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    Amount *written = context;
    if (!changed_in_session(status))
        return true;
    // Each hard link counts for its share of the file.
    uint64_t links = status->st_nlink ? status->st_nlink : 1;
    written->bytes += (uint64_t)status->st_blocks * 512 / links;
    written->files++;
    return true;
}

// Reports a bounded file system that is full, and lists the folders that lie on unbounded ones. Returns whether the
// free space of those has changed since the last scan. If it has not, they need no walk.
static bool scan_file_systems(StringList *unbounded) {
    static uint64_t last_free_blocks, last_free_files;
    uint64_t free_blocks = 0, free_files = 0;
    for (size_t i = 0; i < folders.count; i++) {
        struct statvfs system;
        if (statvfs(folders.items[i], &system) != 0)
            continue;
        if (system.f_blocks == 0) // such as /proc
            continue;
        if (!is_bounded(&system)) {
            list_add(unbounded, folders.items[i]);
            free_blocks += system.f_bfree;
            free_files += system.f_ffree;
        } else if (system.f_bavail == 0) {
            report(LIMIT_DISK, false);
        } else if (system.f_ffree == 0) {
            report(LIMIT_FILES, false);
        }
    }
    bool changed = free_blocks != last_free_blocks || free_files != last_free_files;
    last_free_blocks = free_blocks;
    last_free_files = free_files;
    return changed;
}

static bool lies_in_another(const char *path, const StringList *paths) {
    for (size_t i = 0; i < paths->count; i++) {
        const char *rest = path_below(path, paths->items[i]);
        if (rest && rest[0])
            return true;
    }
    return false;
}

static Amount add_up_writes(const StringList *paths) {
    Amount written = {0};
    for (size_t i = 0; i < paths->count; i++) {
        if (lies_in_another(paths->items[i], paths))
            continue;
        AUTO_CLOSE int fd = tree_open(AT_FDCWD, paths->items[i]);
        if (fd >= 0)
            tree_walk(fd, add_if_changed, &written, &(Error){0});
    }
    return written;
}

static void check_usage(void *context) {
    int64_t began = clock_now_ms();
    AUTO_LIST StringList unbounded = {0};
    if (scan_file_systems(&unbounded)) {
        Amount written = add_up_writes(&unbounded);
        if (limit.bytes && written.bytes >= limit.bytes)
            report(LIMIT_DISK, true);
        if (limit.files && written.files > limit.files)
            report(LIMIT_FILES, true);
    }
    loop_after(WATCH_MS + REST_PER_WALK * (clock_now_ms() - began), check_usage, NULL);
}

void disk_watch(const Launch *launch, const StringList *writable) {
    limit = (Amount){.bytes = launch->limits.max[LIMIT_DISK], .files = launch->limits.max[LIMIT_FILES]};
    if (!limit.bytes && !limit.files)
        return;
    // The start is read from the session's folder, which has just been filled. Files are stamped by a coarser clock
    // than the one that a program reads.
    struct stat status;
    if (stat(variables_get(&launch->environment, "AGENT_ROOT"), &status) != 0)
        return;
    session_start = status.st_ctim;
    list_extend(&folders, writable);
    if (limit.bytes) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit.bytes, limit.bytes});
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // SIGXFSZ would leave a core file
    }
    AUTO_LIST StringList unbounded = {0};
    scan_file_systems(&unbounded); // for the next scan to compare with
    loop_after(WATCH_MS, check_usage, NULL);
}

void disk_finish(int status) {
    if (limit.bytes && status == STATUS_SIGNAL_BASE + SIGXFSZ)
        report(LIMIT_DISK, false);
    if (folders.count)
        check_usage(NULL);
}
