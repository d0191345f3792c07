// An event names the process that caused it by its ID in the reader's pid namespace. For a process outside, that is 0.
#include "helper/inside/guest/writers.h"

#include <fcntl.h>
#include <string.h>
#include <sys/fanotify.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/loop.h"
#include "lib/base/path.h"
#include "lib/base/wildcard.h"
#include "lib/proto/channel_protocol.h"

enum { MAX_FOLDERS = 256, MAX_FILES = 256, REST_MS = 100 };
enum { CHANGES = FAN_CREATE | FAN_MOVED_TO | FAN_MODIFY | FAN_EVENT_ON_CHILD };

typedef struct {
    char *path;
    // As an event names it.
    union {
        struct file_handle handle;
        char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    };
} Folder;

typedef struct {
    char *path;
    unsigned writers;
} File;

static int group = -1;
static StringList patterns;
static Folder folders[MAX_FOLDERS];
static size_t folder_count;
static File files[MAX_FILES];
static size_t file_count;
static bool has_lost_events; // so any file may have been written outside

static bool is_followed(const char *name) {
    return wildcard_any_matches((const char *const *)patterns.items, patterns.count, name, 0);
}

static const Folder *find_folder(const struct file_handle *handle) {
    for (size_t i = 0; i < folder_count; i++)
        if (folders[i].handle.handle_bytes == handle->handle_bytes &&
            memcmp(&folders[i].handle, handle, sizeof *handle + handle->handle_bytes) == 0)
            return &folders[i];
    return NULL;
}

// NULL if there is no room for another.
static File *find_or_add_file(const char *path) {
    for (size_t i = 0; i < file_count; i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    if (file_count == MAX_FILES)
        return NULL;
    files[file_count].path = string_copy(path);
    return &files[file_count++];
}

// `information` is the record that follows the event.
static void take_event(const struct fanotify_event_metadata *event, const struct fanotify_event_info_fid *information) {
    if (information->hdr.info_type != FAN_EVENT_INFO_TYPE_DFID_NAME)
        return;
    const struct file_handle *handle = (const void *)information->handle;
    const char *name = (const char *)handle->f_handle + handle->handle_bytes;
    const Folder *folder = is_followed(name) ? find_folder(handle) : NULL;
    if (!folder)
        return;
    AUTO_FREE char *path = path_join(folder->path, name);
    File *file = find_or_add_file(path);
    if (!file)
        return;
    // What was written outside was in another file of this name, which has gone.
    if (event->pid != 0 && event->mask & FAN_CREATE)
        file->writers = 0;
    file->writers |= event->pid != 0 ? WRITTEN_INSIDE : WRITTEN_OUTSIDE;
}

// Returns whether there were any.
static bool take_some_events(void) {
    _Alignas(struct fanotify_event_metadata) char bytes[16384];
    ssize_t size = read(group, bytes, sizeof bytes);
    for (ssize_t at = 0; at < size;) {
        // Events are aligned to 4 bytes, and their mask needs 8.
        struct fanotify_event_metadata event;
        memcpy(&event, bytes + at, sizeof event);
        if (event.mask & FAN_Q_OVERFLOW)
            has_lost_events = true;
        else if (event.event_len > event.metadata_len)
            take_event(&event, (const void *)(bytes + at + event.metadata_len));
        at += event.event_len;
    }
    return size > 0;
}

// The queue holds 16,384, and a session that keeps filling it must not hold the guest here.
static void take_events(void) {
    for (int reads = 0; reads < 1024 && take_some_events(); reads++)
        continue;
}

static void watch_events(void *context);

// The guest rests after each batch, so that a log in a watched folder does not wake it for every line.
static void on_events(void *context) {
    take_events();
    loop_unwatch(group, POLLIN);
    loop_after(REST_MS, watch_events, NULL);
}

static void watch_events(void *context) {
    loop_watch(group, POLLIN, on_events, NULL);
}

void writers_begin(int fanotify_group, const StringList *name_patterns) {
    group = fanotify_group;
    list_extend(&patterns, name_patterns);
    if (group >= 0)
        loop_after(REST_MS, watch_events, NULL);
}

void writers_watch(const char *path) {
    if (group < 0 || folder_count == MAX_FOLDERS)
        return;
    Folder *folder = &folders[folder_count];
    folder->handle.handle_bytes = MAX_HANDLE_SZ;
    if (name_to_handle_at(AT_FDCWD, path, &folder->handle, &(int){0}, 0) != 0 || find_folder(&folder->handle))
        return;
    unsigned flags = FAN_MARK_ADD | FAN_MARK_ONLYDIR | FAN_MARK_DONT_FOLLOW;
    if (fanotify_mark(group, flags, CHANGES, AT_FDCWD, path) != 0)
        return;
    folder->path = string_copy(path);
    folder_count++;
}

void writers_put(Message *message) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (group >= 0)
        take_events();
    wire_put_number(message, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
    for (size_t i = 0; i < file_count; i++) {
        wire_put_text(message, files[i].path);
        wire_put_number(message, files[i].writers | (has_lost_events ? WRITTEN_OUTSIDE : 0));
    }
}
