#include "helper/inside/guest/stand_ins.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "helper/inside/guest/guest.h"
#include "lib/base/clock.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "lib/dotenv/dotenv.h"
#include "lib/proto/channel_protocol.h"

// In the home: what each copy was last made from.
#define ORIGINALS GUEST_STATE "/originals"

// A placeholder may be longer than its value, and the agent may add more.
enum { MAX_COPY_BYTES = 4 * DOTENV_MAX_BYTES };

static FileCopy copies[MAX_STAND_INS];
static size_t copy_count;

static char *in_home(const char *folder, const char *name) {
    return string_format("%s/%s/%s", guest_variable("HOME"), folder, name);
}

// Whatever else has the name is removed, so that no link leads a mount elsewhere, and no agent can keep sessions from
// starting.
static int open_or_make_folder(int parent, const char *name) {
    int fd = tree_open(parent, name);
    if (fd >= 0)
        return fd;
    if (errno == EACCES)
        (void)!fchmodat(parent, name, 0700, 0);
    else
        unlinkat(parent, name, 0);
    mkdirat(parent, name, 0755);
    return tree_open(parent, name);
}

// Opens a folder below the home, making it and those above it. Sets errno when it returns -1.
static int open_own_folder(const char *relative) {
    AUTO_LIST StringList names = {0};
    list_split(&names, relative, '/');
    int folder = open(guest_variable("HOME"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    for (size_t i = 0; i < names.count && folder >= 0; i++) {
        AUTO_CLOSE int parent = folder;
        folder = open_or_make_folder(parent, names.items[i]);
    }
    return folder;
}

// Sets errno when it returns -1.
static int open_own_file(const StandIn *stand_in) {
    const char *name = path_name(stand_in->name);
    AUTO_FREE char *above = string_format(STAND_IN_COPIES "/%.*s", (int)(name - stand_in->name), stand_in->name);
    AUTO_CLOSE int folder = open_own_folder(above);
    if (folder < 0)
        return -1;
    struct stat status;
    bool exists = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && !S_ISREG(status.st_mode))
        tree_remove(folder, name, &(Error){0});
    else if (exists && (status.st_mode & 0600) != 0600)
        (void)!fchmodat(folder, name, (status.st_mode & 0777) | 0600, 0);
    // It gets the mode of the caller's file, whatever the umask.
    mode_t usual = umask(0);
    int fd = openat(folder, name, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, stand_in->mode | 0600);
    umask(usual);
    return fd;
}

static bool mount_stand_in(const StandIn *stand_in, int own, bool is_starting, Error *error) {
    if (!stand_in->needs_mount)
        return true;
    AUTO_MESSAGE Message request = {.type = GUEST_MOUNT};
    wire_put_descriptor(&request, own);
    wire_put_text(&request, stand_in->path);
    wire_put_number(&request, stand_in->is_writable);
    if (!is_starting)
        return wire_send(SERVICE_CHANNEL, &request, error);
    AUTO_MESSAGE Message reply = {0};
    return wire_call(SERVICE_CHANNEL, &request, &reply, error);
}

static bool read_copy(int fd, Buffer *contents) {
    return lseek(fd, 0, SEEK_SET) == 0 && file_read_descriptor(fd, MAX_COPY_BYTES, contents, &(Error){0});
}

// What a copy is to hold, given what it was made from. One that has been emptied starts afresh.
static void bring_up_to_date(const StandIn *stand_in, const Buffer *original, const Buffer *copy, Buffer *updated) {
    const char *fresh = buffer_text(&stand_in->contents);
    if (copy->length == 0 || text_buffers_equal(copy, original))
        buffer_append_text(updated, fresh);
    else if (stand_in->kind == STAND_IN_DOTENV && !text_buffers_equal(original, &stand_in->contents))
        dotenv_merge(buffer_text(original), buffer_text(copy), fresh, updated);
    else
        buffer_append(updated, copy->data, copy->length);
}

// In place, since other sessions may have it mounted.
static bool rewrite(int fd, const Buffer *contents) {
    if (pwrite(fd, buffer_text(contents), contents->length, 0) != (ssize_t)contents->length)
        return false;
    return ftruncate(fd, (off_t)contents->length) == 0;
}

static bool update_copy(const StandIn *stand_in, int fd, FileCopy *copy, Error *error) {
    AUTO_FREE char *original_path = in_home(ORIGINALS, stand_in->name);
    AUTO_BUFFER Buffer original = {0};
    file_read(AT_FDCWD, original_path, MAX_COPY_BYTES, &original, &(Error){0});
    AUTO_BUFFER Buffer before = {0};
    // One that has outgrown the limit stays as it is.
    if (!read_copy(fd, &before))
        return true;
    AUTO_BUFFER Buffer after = {0};
    bring_up_to_date(stand_in, &original, &before, &after);
    if (!text_buffers_equal(&before, &after) && !rewrite(fd, &after))
        return error_errno(error, "cannot write it");
    AUTO_BUFFER Buffer unedited = copy->unedited;
    copy->unedited = (Buffer){0};
    bring_up_to_date(stand_in, &original, unedited.data ? &unedited : &before, &copy->unedited);
    return seed_file_write(original_path, 0600, &stand_in->contents, error);
}

// Git's filter tells a stand-in by this link, under whatever path it has by then.
static bool link_original(const StandIn *stand_in, const FileCopy *copy, Error *error) {
    AUTO_FREE char *link = string_format("%s/" SEED_FILES_FOLDER "/" STAND_IN_LINKS "/%ju-%ju",
                                         guest_variable("AGENT_ROOT"), (uintmax_t)copy->device, (uintmax_t)copy->inode);
    AUTO_FREE char *target = in_home(ORIGINALS, stand_in->name);
    return seed_file_write(link, S_IFLNK, &(Buffer){.data = target, .length = strlen(target)}, error);
}

// NULL if there is no room for another.
static FileCopy *find_or_add_copy(const char *path) {
    for (size_t i = 0; i < copy_count; i++)
        if (strcmp(copies[i].path, path) == 0)
            return &copies[i];
    if (copy_count == MAX_STAND_INS)
        return NULL;
    copies[copy_count] = (FileCopy){.path = string_copy(path), .fd = -1};
    return &copies[copy_count++];
}

static bool make_file(const StandIn *stand_in, bool is_starting, Error *error) {
    FileCopy *copy = find_or_add_copy(stand_in->path);
    if (!copy)
        return error_set(error, "a session may have %d", MAX_STAND_INS);
    descriptor_close(&copy->fd);
    copy->fd = open_own_file(stand_in);
    struct stat status;
    if (copy->fd < 0 || fstat(copy->fd, &status) != 0)
        return error_errno(error, "cannot open it");
    copy->device = status.st_dev;
    copy->inode = status.st_ino;
    copy->was_removed = false;
    if (!update_copy(stand_in, copy->fd, copy, error))
        return false;
    if (!link_original(stand_in, copy, error))
        return false;
    return mount_stand_in(stand_in, copy->fd, is_starting, error);
}

static bool make_hooks(const StandIn *stand_in, bool is_starting, Error *error) {
    AUTO_FREE char *relative = path_join(STAND_IN_COPIES, stand_in->name);
    AUTO_CLOSE int own = open_own_folder(relative);
    if (own < 0)
        return error_errno(error, "cannot open it");
    AUTO_FREE char *record = in_home(ORIGINALS, stand_in->name);
    // Later on, the folder at that path may be the stand-in itself.
    if (is_starting && !hooks_update(stand_in->path, own, record, stand_in->needs_mount, error))
        return false;
    return mount_stand_in(stand_in, own, is_starting, error);
}

static bool make_folder(const StandIn *stand_in, bool is_starting, Error *error) {
    AUTO_CLOSE int own = open_own_folder(stand_in->name);
    if (own < 0)
        return error_errno(error, "cannot open it");
    return mount_stand_in(stand_in, own, is_starting, error);
}

// Landlock judges a path by the folders above it where it is mounted, and the home is not among those.
void stand_ins_list_writable(const GuestSetup *setup, StringList *paths) {
    for (const StandIn *each = setup->stand_ins; each < setup->stand_ins + setup->stand_in_count; each++) {
        AUTO_CLOSE int own = each->kind == STAND_IN_FOLDER ? open_own_folder(each->name) : -1;
        if (own >= 0)
            list_adopt(paths, path_join(guest_variable("HOME"), each->name));
    }
}

// Only Linux mounts a socket, and only there can one be opened.
static int open_socket(const char *path) {
#ifdef O_PATH
    return open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
#else
    return -1;
#endif
}

static bool make_socket(const StandIn *stand_in, bool is_starting, Error *error) {
    AUTO_FREE char *path =
        string_format("%s/" SEED_FILES_FOLDER "/" STAND_IN_SOCKETS "/%s", guest_variable("AGENT_ROOT"), stand_in->name);
    seed_make_parents(path);
    AUTO_CLOSE int listener = socket_listen(path);
    if (listener < 0)
        return error_errno(error, "cannot listen at %s", path);
    AUTO_MESSAGE Message report = {.type = CHANNEL_LISTENER};
    wire_put_text(&report, stand_in->path);
    wire_put_descriptor(&report, listener);
    if (!channel_send_to_cli(&report, error))
        return false;
    AUTO_CLOSE int own = open_socket(path);
    return mount_stand_in(stand_in, own, is_starting, error);
}

bool stand_ins_make(const StandIn *stand_in, bool is_starting, Error *error) {
    static bool (*const makers[])(const StandIn *stand_in, bool is_starting, Error *error) = {
        [STAND_IN_DOTENV] = make_file,   [STAND_IN_FILE] = make_file,     [STAND_IN_HOOKS] = make_hooks,
        [STAND_IN_FOLDER] = make_folder, [STAND_IN_SOCKET] = make_socket,
    };
    if (!makers[stand_in->kind](stand_in, is_starting, error))
        return error_wrap(error, "the session has no stand-in for %s", stand_in->path);
    return true;
}

bool stand_ins_have_name(const char *name) {
    for (size_t i = 0; i < copy_count; i++)
        if (strcmp(path_name(copies[i].path), name) == 0)
            return true;
    return false;
}

FileCopy *stand_ins_find(dev_t device, ino_t inode) {
    for (size_t i = 0; i < copy_count; i++)
        if (copies[i].device == device && copies[i].inode == inode)
            return &copies[i];
    return NULL;
}

void stand_ins_report_edits(void) {
    for (const FileCopy *copy = copies; copy < copies + copy_count; copy++) {
        AUTO_BUFFER Buffer contents = {0};
        if (copy->fd < 0 || !read_copy(copy->fd, &contents) || text_buffers_equal(&contents, &copy->unedited))
            continue;
        AUTO_MESSAGE Message report = {.type = CHANNEL_EDITED};
        wire_put_text(&report, copy->path);
        wire_put_text(&report, buffer_text(&copy->unedited));
        wire_put_text(&report, buffer_text(&contents));
        if (!channel_send_to_cli(&report, &(Error){0}))
            return;
    }
}
