#include "cli/fs/watch.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "lib/base/loop.h"
#include "lib/base/memory.h"

typedef struct {
    int number;
    char *path;
} Folder;

struct Watch {
    Watch *next;
    WatchHandler *handler;
    void *context;
    Folder *folders;
    size_t count;
};

// A user may have few inotify instances, and editors need them too, so all the watches of a process share one.
typedef struct {
    int fd;
    pid_t owner;
    Watch *watches;
} Instance;

static Instance instance;

static Folder *find_folder(const Watch *watch, int number) {
    for (size_t i = 0; i < watch->count; i++)
        if (watch->folders[i].number == number)
            return &watch->folders[i];
    return NULL;
}

static void deliver(Watch *watch, const struct inotify_event *event) {
    Folder *folder = find_folder(watch, event->wd);
    if (event->mask & IN_Q_OVERFLOW || (folder && event->mask & IN_MOVE_SELF)) {
        watch->handler(NULL, NULL, watch->context);
    } else if (folder && event->mask & IN_IGNORED) {
        free(folder->path);
        *folder = watch->folders[--watch->count];
    } else if (folder) {
        AUTO_FREE char *path = string_copy(folder->path);
        watch->handler(path, event->len ? event->name : NULL, watch->context);
    }
}

static void read_events(void *context) {
    _Alignas(struct inotify_event) char bytes[16384];
    ssize_t size = read(instance.fd, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(bytes + at);
        at += (ssize_t)(sizeof *event + event->len);
        for (Watch *watch = instance.watches; watch; watch = watch->next)
            deliver(watch, event);
    }
}

Watch *watch_open(WatchHandler *handler, void *context, Error *error) {
    // A child that shared its parent's instance would take its events.
    if (!instance.watches || instance.owner != getpid())
        instance = (Instance){.fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC), .owner = getpid()};
    if (instance.fd < 0) {
        error_errno(error, "cannot watch for changes (fs.inotify.max_user_instances is the limit)");
        return NULL;
    }
    Watch *watch = memory_allocate(1, sizeof *watch);
    *watch = (Watch){.next = instance.watches, .handler = handler, .context = context};
    instance.watches = watch;
    loop_watch(instance.fd, POLLIN, read_events, NULL);
    return watch;
}

static bool add(Watch *watch, const char *folder, uint32_t events, Error *error) {
    int number = inotify_add_watch(instance.fd, folder, events | IN_DONT_FOLLOW);
    if (number < 0)
        return error_errno(error, "cannot watch %s", folder);
    Folder *known = find_folder(watch, number);
    if (known) {
        free(known->path);
    } else {
        watch->folders = memory_resize(watch->folders, watch->count + 1, sizeof *watch->folders);
        known = &watch->folders[watch->count++];
    }
    *known = (Folder){number, string_copy(folder)};
    return true;
}

bool watch_add(Watch *watch, const char *folder, Error *error) {
    return add(watch, folder, IN_CREATE | IN_MOVED_TO | IN_MOVE_SELF | IN_ONLYDIR, error);
}

bool watch_add_file(Watch *watch, const char *file, Error *error) {
    return add(watch, file, IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB, error);
}

void watch_close(Watch *watch) {
    if (!watch)
        return;
    Watch **slot = &instance.watches;
    while (*slot && *slot != watch)
        slot = &(*slot)->next;
    bool is_last = instance.watches == watch && !watch->next;
    if (*slot)
        *slot = watch->next;
    if (is_last) {
        loop_unwatch(instance.fd, POLLIN);
        close(instance.fd);
    }
    for (size_t i = 0; i < watch->count; i++)
        free(watch->folders[i].path);
    free(watch->folders);
    free(watch);
}
