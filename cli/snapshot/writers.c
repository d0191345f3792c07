#include "cli/snapshot/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/client/service.h"
#include "cli/fs/copy.h"
#include "cli/fs/native.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/open_files.h"
#include "lib/proto/protocol.h"

enum { SESSION_TIMEOUT_MS = 5000 };

static void add_writer(void *context, uint64_t device, uint64_t inode, pid_t process) {
    WriterList *list = context;
    // The array doubles whenever the count is a power of two.
    if ((list->count & (list->count - 1)) == 0)
        list->items = memory_resize(list->items, 2 * list->count + 1, sizeof *list->items);
    list->items[list->count++] = (Writer){device, inode, process};
}

static void list_own(WriterList *list) {
    open_files_list(add_writer, list);
}

// Only its guest may examine a session's processes. One of an older release does not answer.
static void ask_session(const Service *service, const SessionInfo *session, WriterList *list) {
    Error ignored;
    AUTO_CLOSE int control = service_connect_session(service, session->id, &ignored);
    if (control < 0)
        return;
    if (!wire_send(control, &(Message){.type = CONTROL_OPEN_FILES}, &ignored))
        return;
    int64_t deadline = clock_now_ms() + SESSION_TIMEOUT_MS;
    AUTO_MESSAGE Message reply = {0}, files = {0};
    if (!wire_await(control, &reply, deadline, &ignored))
        return;
    int guest = wire_get_descriptor(&reply);
    if (guest < 0 || !wire_await(guest, &files, deadline, &ignored))
        return;
    while (wire_has_more(&files) && !files.malformed) {
        uint64_t device = wire_get_number(&files, UINT64_MAX);
        uint64_t inode = wire_get_number(&files, UINT64_MAX);
        add_writer(list, device, inode, 0);
        memcpy(list->items[list->count - 1].session, session->id, sizeof session->id);
    }
}

// A session of any project may have been given this one's files. With no helper there is nobody to ask.
static void list_in_sessions(WriterList *list) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &(Error){0}))
        return;
    AUTO(session_list_free) SessionList sessions = {0};
    if (!service_list_sessions(&service, &sessions, &(Error){0}))
        return;
    for (size_t i = 0; i < sessions.count; i++)
        ask_session(&service, &sessions.items[i], list);
}

static int compare_inodes(const void *left, const void *right) {
    const Writer *first = left, *second = right;
    return (first->inode > second->inode) - (first->inode < second->inode);
}

static int compare_files(const void *left, const void *right) {
    const Writer *first = left, *second = right;
    int order = compare_inodes(left, right);
    return order ? order : (first->device > second->device) - (first->device < second->device);
}

static const Writer *find(WriterList *list, void (*fill)(WriterList *list), const Writer *wanted,
                          int (*compare)(const void *, const void *)) {
    if (!list->is_listed) {
        list->is_listed = true;
        fill(list);
        if (list->count)
            qsort(list->items, list->count, sizeof *list->items, compare_files);
    }
    return list->count ? bsearch(wanted, list->items, list->count, sizeof *wanted, compare) : NULL;
}

bool writers_may_have(Writers *writers, uint64_t inode) {
    Writer wanted = {.inode = inode};
    if (find(&writers->own, list_own, &wanted, compare_inodes))
        return true;
    return find(&writers->in_sessions, list_in_sessions, &wanted, compare_inodes) != NULL;
}

static char *describe(const char *state, pid_t process) {
    if (process <= 0)
        return string_format("%s in another process", state);
    AUTO_FREE char *name = open_files_process_name(process);
    if (!name)
        return string_format("%s in process %d", state, (int)process);
    return string_format("%s in %s, process %d", state, name, (int)process);
}

char *writers_describe(Writers *writers, int folder, const char *path) {
    AUTO_CLOSE int fd = copy_open_below(folder, path);
    // Someone holds a write lease, as a file server does for a client that is writing.
    if (fd < 0 && errno == EWOULDBLOCK)
        return describe("open for writing", 0);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    Writer wanted = {.device = status.st_dev, .inode = status.st_ino};
    const Writer *writer = find(&writers->own, list_own, &wanted, compare_files);
    if (writer)
        return describe("open for writing", writer->process);
    Writing writing = native_is_being_written(fd);
    if (writing == WRITING_NO)
        return NULL;
    writer = find(&writers->in_sessions, list_in_sessions, &wanted, compare_files);
    if (writer)
        return string_format("open for writing in session %s", writer->session);
    // This takes no lock. It asks what stands in the way of one, and is answered whoever the holder is.
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        return describe("locked", lock.l_pid);
    return writing == WRITING_YES ? describe("open for writing", 0) : NULL;
}

void writers_free(Writers *writers) {
    free(writers->own.items);
    free(writers->in_sessions.items);
    *writers = (Writers){0};
}
