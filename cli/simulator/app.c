#include "cli/simulator/app.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/simulator/request.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/proto/simctl_protocol.h"
#include "lib/proto/wire_stream.h"

#define MAX_APP_BYTES (2ULL << 30)
enum { MAX_ENTRIES = 100000, MAX_PATH_BYTES = 700, TIME_LIMIT_MS = 5 * 60000 };

static bool send_contents(int bridge, int file, const char *path, Error *error) {
    static char chunk[SIMCTL_CHUNK_BYTES];
    for (;;) {
        ssize_t count = read(file, chunk, sizeof chunk);
        if (count < 0)
            return error_errno(error, "cannot read %s", path);
        if (count == 0)
            return true;
        AUTO_MESSAGE Message data = {.type = SIMCTL_APP_DATA};
        wire_put_bytes(&data, chunk, (size_t)count);
        if (!wire_send(bridge, &data, error))
            return false;
    }
}

// Sends the entry `name` of `folder` as `path`, with all that it holds. The bridge's limit on a path ends the descent.
static bool send_entry(int bridge, int folder, const char *name, const char *path, Error *error) {
    AUTO_CLOSE int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (fd < 0 && errno == ELOOP)
        return error_set(error, "%s is a link, and an app may hold none; put a copy in its place", path);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_errno(error, "cannot read %s", path);
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, "%s is neither a file nor a folder", path);
    AUTO_MESSAGE Message entry = {.type = S_ISDIR(status.st_mode) ? SIMCTL_APP_FOLDER : SIMCTL_APP_FILE};
    wire_put_text(&entry, path);
    if (S_ISREG(status.st_mode))
        wire_put_number(&entry, (status.st_mode & S_IXUSR) != 0);
    if (!wire_send(bridge, &entry, error))
        return false;
    if (S_ISREG(status.st_mode))
        return send_contents(bridge, fd, path, error);
    AUTO_LIST StringList names = {0};
    if (!tree_list_names(fd, &names))
        return error_errno(error, "cannot list %s", path);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = path_join(path, names.items[i]);
        if (!send_entry(bridge, fd, names.items[i], below, error))
            return false;
    }
    return true;
}

bool app_send(int bridge, const char *path, Error *error) {
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return error_errno(error, "%s", path);
    if (!send_entry(bridge, AT_FDCWD, real, path_name(real), error))
        return false;
    return wire_send(bridge, &(Message){.type = SIMCTL_APP_END}, error);
}

typedef struct {
    int folder;
    char *name; // NULL until the first entry has come
    int file;   // the one being written, or -1
    uint64_t entries, bytes;
} Copy;

static void copy_free(Copy *copy) {
    free(copy->name);
    descriptor_close(&copy->file);
}

// The copy holds no link, so a path with no ".." stays inside it. On macOS "..namedfork" is special too.
static bool check_path(const Copy *copy, const char *path, Error *error) {
    if (strlen(path) > MAX_PATH_BYTES)
        return error_set(error, "a path in the app is over the limit of %d bytes", MAX_PATH_BYTES);
    if (!path_below(path, copy->name) || strstr(path, "/.."))
        return error_set(error, "%s is not a plain path inside %s", path, copy->name);
    return true;
}

static bool take_entry(Copy *copy, Message *message, Error *error) {
    bool is_folder = message->type == SIMCTL_APP_FOLDER;
    const char *path = wire_get_text(message);
    bool is_executable = !is_folder && wire_get_number(message, 1);
    if (!wire_finish(message, error))
        return false;
    if (!copy->name) {
        if (!is_folder || !simctl_is_plain(path) || !text_ends_with(path, ".app"))
            return error_set(error, "an app is a folder named NAME.app, with letters, digits, spaces and ._-+,()");
        copy->name = string_copy(path);
    }
    if (!check_path(copy, path, error))
        return false;
    if (++copy->entries > MAX_ENTRIES)
        return error_set(error, "the app is over the limit of %d files and folders", MAX_ENTRIES);
    descriptor_close(&copy->file);
    if (is_folder) {
        if (mkdirat(copy->folder, path, 0755) != 0)
            return error_errno(error, "cannot copy %s", path);
        return true;
    }
    copy->file = openat(copy->folder, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_executable ? 0755 : 0644);
    if (copy->file < 0)
        return error_errno(error, "cannot copy %s", path);
    return true;
}

static bool take_data(Copy *copy, Message *message, Error *error) {
    size_t size = 0;
    const void *bytes = wire_get_bytes(message, &size);
    if (!wire_finish(message, error))
        return false;
    copy->bytes += size;
    if (copy->bytes > MAX_APP_BYTES)
        return error_set(error, "the app is over the limit of 2G");
    if (!descriptor_write_all(copy->file, bytes, size))
        return error_errno(error, "cannot copy the app");
    return true;
}

static bool take_message(Copy *copy, Message *message, Error *error) {
    if (message->type == SIMCTL_APP_FOLDER || message->type == SIMCTL_APP_FILE)
        return take_entry(copy, message, error);
    if (message->type == SIMCTL_APP_DATA && copy->file >= 0)
        return take_data(copy, message, error);
    return error_set(error, "unexpected message of type %u", message->type);
}

// This uses plain read, so the kernel drops any descriptors that the agent sends along.
static bool receive_message(int client, Buffer *unread, int64_t deadline, Message *message, Error *error) {
    while (!wire_take_frame(unread, 2 * (size_t)SIMCTL_CHUNK_BYTES, message)) {
        if (clock_now_ms() >= deadline || !descriptor_wait(client, POLLIN, deadline))
            return error_set(error, "the app took over 5m to copy");
        ssize_t count = read(client, buffer_reserve(unread, SIMCTL_CHUNK_BYTES), SIMCTL_CHUNK_BYTES);
        if (count <= 0)
            return error_set(error, "the app was not sent whole");
        buffer_commit(unread, (size_t)count);
    }
    return true;
}

char *app_receive(int client, int folder, Error *error) {
    AUTO(copy_free) Copy copy = {.folder = folder, .file = -1};
    AUTO_BUFFER Buffer unread = {0};
    int64_t deadline = clock_now_ms() + TIME_LIMIT_MS;
    for (;;) {
        AUTO_MESSAGE Message message = {0};
        if (!receive_message(client, &unread, deadline, &message, error))
            return NULL;
        if (message.type == SIMCTL_APP_END && copy.name)
            return TAKE(copy.name);
        if (!take_message(&copy, &message, error))
            return NULL;
    }
}
