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
} Folder;

struct Watch {
    int queue;
    WatchHandler *handler;
    void *context;
    Folder *folders;
    size_t count, most;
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

// Each thing watched holds a descriptor, and a process starts with room for 256. Two watches must leave room to work.
static size_t make_room(void) {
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
    *watch = (Watch){queue, handler, context, .most = make_room()};
    loop_watch(queue, POLLIN, read_events, watch);
    return watch;
}

// Each holds a descriptor, and git replaces a file whenever it writes one.
static void forget_deleted(Watch *watch) {
    struct stat status;
    for (size_t i = watch->count; i-- > 0;) {
        if (fstat(watch->folders[i].fd, &status) == 0 && status.st_nlink == 0) {
            close(watch->folders[i].fd);
            watch->folders[i] = watch->folders[--watch->count];
        }
    }
}

static bool add(Watch *watch, const char *folder, int kind, unsigned events, Error *error) {
    AUTO_CLOSE int fd = open(folder, O_EVTONLY | kind | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(error, "cannot watch %s", folder);
    for (size_t i = 0; i < watch->count; i++)
        if (watch->folders[i].device == status.st_dev && watch->folders[i].inode == status.st_ino)
            return true;
    if (S_ISREG(status.st_mode))
        forget_deleted(watch);
    struct kevent change;
    EV_SET(&change, fd, EVFILT_VNODE, EV_ADD | EV_CLEAR, events, 0, NULL);
    errno = EMFILE;
    if (watch->count == watch->most || kevent(watch->queue, &change, 1, NULL, 0, NULL) != 0)
        return error_errno(error, "cannot watch %s", folder);
    watch->folders = memory_resize(watch->folders, watch->count + 1, sizeof *watch->folders);
    watch->folders[watch->count++] = (Folder){descriptor_take(&fd), status.st_dev, status.st_ino};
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
        close(watch->folders[i].fd);
    free(watch->folders);
    free(watch);
}
