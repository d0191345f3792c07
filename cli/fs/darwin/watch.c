#include "cli/fs/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/event.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/descriptor.h"
#include "lib/base/loop.h"
#include "lib/base/platform.h"

typedef struct {
    int fd;
    dev_t device;
    ino_t inode;
} Watched;

struct Watch {
    int queue;
    WatchHandler *handler;
    void *context;
    Watched *items;
    size_t count, max_count;
};

static void read_events(void *context) {
    Watch *watch = context;
    struct kevent events[64];
    int count = kevent(watch->queue, NULL, 0, events, COUNT_OF(events), &(struct timespec){0});
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        if (events[i].fflags & NOTE_RENAME)
            watch->handler(NULL, NULL, watch->context);
        else if (platform_descriptor_path((int)events[i].ident, path))
            watch->handler(path, NULL, watch->context);
    }
}

// Each thing watched holds a descriptor, and a process starts with a limit of 256. This raises the limit, and returns
// what one watch may use: a third, so that two watches leave room to work.
static size_t reserve_descriptors(void) {
    struct rlimit limit = {0};
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < OPEN_MAX) {
        limit.rlim_cur = limit.rlim_max < OPEN_MAX ? limit.rlim_max : OPEN_MAX;
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    return (limit.rlim_cur < OPEN_MAX ? limit.rlim_cur : OPEN_MAX) / 3;
}

Watch *watch_open(WatchHandler *handler, void *context, Error *error) {
    int queue = kqueue();
    if (queue < 0) {
        error_errno(error, "cannot watch for changes");
        return NULL;
    }
    Watch *watch = memory_allocate(1, sizeof *watch);
    *watch = (Watch){.queue = queue, .handler = handler, .context = context, .max_count = reserve_descriptors()};
    loop_watch(queue, POLLIN, read_events, watch);
    return watch;
}

// Git replaces a file whenever it writes one, so the descriptors of deleted files would pile up.
static void forget_deleted(Watch *watch) {
    struct stat status;
    for (size_t i = watch->count; i-- > 0;) {
        if (fstat(watch->items[i].fd, &status) == 0 && status.st_nlink == 0) {
            close(watch->items[i].fd);
            watch->items[i] = watch->items[--watch->count];
        }
    }
}

static bool add(Watch *watch, const char *path, int flags, unsigned events, Error *error) {
    AUTO_CLOSE int fd = open(path, O_EVTONLY | flags | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot watch %s", path);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_errno(error, "cannot watch %s", path);
    for (size_t i = 0; i < watch->count; i++)
        if (watch->items[i].device == status.st_dev && watch->items[i].inode == status.st_ino)
            return true;
    if (S_ISREG(status.st_mode))
        forget_deleted(watch);
    if (watch->count == watch->max_count) {
        errno = EMFILE;
        return error_errno(error, "cannot watch %s", path);
    }
    struct kevent change;
    EV_SET(&change, fd, EVFILT_VNODE, EV_ADD | EV_CLEAR, events, 0, NULL);
    if (kevent(watch->queue, &change, 1, NULL, 0, NULL) != 0)
        return error_errno(error, "cannot watch %s", path);
    watch->items = memory_resize(watch->items, watch->count + 1, sizeof *watch->items);
    watch->items[watch->count++] =
        (Watched){.fd = descriptor_take(&fd), .device = status.st_dev, .inode = status.st_ino};
    return true;
}

bool watch_add(Watch *watch, const char *folder, Error *error) {
    return add(watch, folder, O_DIRECTORY, NOTE_WRITE | NOTE_RENAME, error);
}

bool watch_add_file(Watch *watch, const char *file, Error *error) {
    return add(watch, file, O_NONBLOCK, NOTE_WRITE | NOTE_EXTEND | NOTE_ATTRIB, error);
}

void watch_close(Watch *watch) {
    if (!watch)
        return;
    loop_unwatch(watch->queue, POLLIN);
    close(watch->queue);
    for (size_t i = 0; i < watch->count; i++)
        close(watch->items[i].fd);
    free(watch->items);
    free(watch);
}
