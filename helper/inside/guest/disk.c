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
    SPARE_BYTES = 1 << 20, // the most that a file system of the session's own holds besides its limit
    SPARE_FILES = 4096,
};

typedef struct {
    uint64_t bytes, files;
} Amount;

static Amount most, last_free;
static StringList folders;
static struct timespec started;
static bool ending;

static void report(bool of_files, bool must_end) {
    static bool said;
    if (ending || (said && !must_end))
        return;
    said = true;
    ending = must_end;
    AUTO_MESSAGE Message message = {.type = GUEST_LIMIT};
    wire_put_number(&message, of_files);
    wire_put_number(&message, must_end);
    wire_send(SERVICE_CHANNEL, &message, &(Error){0});
}

static bool holds_itself(const struct statvfs *system) {
    return (!most.bytes || (uint64_t)system->f_blocks * system->f_frsize <= most.bytes + SPARE_BYTES) &&
           (!most.files || (system->f_files && system->f_files <= most.files + SPARE_FILES));
}

static bool add_if_changed(int folder, const char *name, const struct stat *status, void *context, Error *error) {
    Amount *written = context;
    struct timespec changed = status->st_ctim;
    if (changed.tv_sec == started.tv_sec ? changed.tv_nsec >= started.tv_nsec : changed.tv_sec > started.tv_sec) {
        written->bytes += (uint64_t)status->st_blocks * 512 / (status->st_nlink ? status->st_nlink : 1);
        written->files++;
    }
    return true;
}

// Lists the folders on the host's file systems. False if those have as much room as at the last look.
static bool survey(StringList *unbounded) {
    Amount room = {0};
    for (size_t i = 0; i < folders.count; i++) {
        struct statvfs system;
        if (statvfs(folders.items[i], &system) != 0 || system.f_blocks == 0)
            continue;
        if (!holds_itself(&system)) {
            list_add(unbounded, folders.items[i]);
            room = (Amount){room.bytes + system.f_bfree, room.files + system.f_ffree};
        } else if (system.f_bavail == 0 || system.f_ffree == 0) {
            report(system.f_bavail > 0, false);
        }
    }
    bool changed = room.bytes != last_free.bytes || room.files != last_free.files;
    last_free = room;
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

static void look(void *context) {
    int64_t began = clock_now_ms();
    AUTO_LIST StringList unbounded = {0};
    Amount written = {0};
    bool changed = survey(&unbounded);
    for (size_t i = 0; changed && i < unbounded.count; i++) {
        AUTO_CLOSE int fd =
            lies_in_another(unbounded.items[i], &unbounded) ? -1 : tree_open(AT_FDCWD, unbounded.items[i]);
        if (fd >= 0)
            tree_walk(fd, add_if_changed, &written, &(Error){0});
    }
    if (most.bytes && written.bytes >= most.bytes)
        report(false, true);
    if (most.files && written.files > most.files)
        report(true, true);
    loop_after(WATCH_MS + REST_PER_WALK * (clock_now_ms() - began), look, NULL);
}

void disk_watch(const Launch *launch, const StringList *writable) {
    most = (Amount){launch->limits.most[LIMIT_DISK], launch->limits.most[LIMIT_FILES]};
    struct stat status;
    // The session's folder has just been filled, so it has the time by the clock that stamps files.
    if ((!most.bytes && !most.files) || stat(variables_get(&launch->environment, "AGENT_ROOT"), &status) != 0)
        return;
    started = status.st_ctim;
    list_extend(&folders, writable);
    if (most.bytes) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){most.bytes, most.bytes});
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); // SIGXFSZ would leave a core file
    }
    AUTO_LIST StringList unbounded = {0};
    survey(&unbounded);
    loop_after(WATCH_MS, look, NULL);
}

void disk_settle(int status) {
    if (most.bytes && status == STATUS_SIGNAL_BASE + SIGXFSZ)
        report(false, false);
    if (folders.count)
        look(NULL);
}
