#include "helper/root/session_locks.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <unistd.h>

#include "helper/root/sandbox.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"

static char *claim_path(const char *id) {
    return string_format("%s/%.*s", LAYOUT_SESSIONS, SESSION_ID_LENGTH, id);
}

static char *socket_path(const char *id, uid_t caller) {
    return string_format("%s/%s.%u", LAYOUT_SESSIONS, id, caller);
}

// -1 unless a monitor holds it.
static int open_if_held(const char *id) {
    AUTO_FREE char *path = claim_path(id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 ? descriptor_take(&fd) : -1;
}

int claim_create(char id[SESSION_ID_LENGTH + 1], Error *error) {
    unsigned long long random = 0;
    bool drawn = getentropy(&random, sizeof random) == 0;
    snprintf(id, SESSION_ID_LENGTH + 1, "%012llx", random >> 16);
    AUTO_FREE char *path = claim_path(id);
    AUTO_CLOSE int fd = drawn ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return descriptor_take(&fd);
    error_errno(error, "cannot create %s", path);
    return -1;
}

int claim_publish(int claim, uid_t caller, const SessionInfo *record, Error *error) {
    AUTO_MESSAGE Message stored = {0};
    session_info_put(&stored, record);
    AUTO_FREE char *path = socket_path(record->id, caller);
    bool written = pwrite(claim, stored.body.data, stored.body.length, 0) == (ssize_t)stored.body.length;
    int fd = written ? socket_listen(path) : -1;
    if (fd < 0)
        error_errno(error, "cannot create %s", path);
    return fd;
}

void claim_withdraw(const char *id, uid_t caller) {
    AUTO_FREE char *path = socket_path(id, caller);
    unlink(path);
}

void claim_release(const char *id) {
    AUTO_FREE char *path = claim_path(id);
    unlink(path);
}

void claims_list(uid_t caller, StringList *ids) {
    AUTO_FREE char *suffix = string_format(".%u", caller);
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    for (const char *name = NULL; (name = folder_next(folder));)
        if (strlen(name) > SESSION_ID_LENGTH && strcmp(name + SESSION_ID_LENGTH, suffix) == 0)
            list_adopt(ids, string_format("%.*s", SESSION_ID_LENGTH, name));
}

bool claim_read(const char *id, SessionInfo *record) {
    AUTO_CLOSE int fd = open_if_held(id);
    AUTO_MESSAGE Message stored = {0};
    if (fd < 0 || !file_read_descriptor(fd, WIRE_MAX_BYTES, &stored.body, &(Error){0}))
        return false;
    session_info_get(&stored, record);
    return !stored.malformed;
}

int claim_connect(const char *id, uid_t caller, Error *error) {
    AUTO_FREE char *path = socket_path(id, caller);
    int fd = session_id_is_valid(id) ? socket_connect(path) : -1;
    if (fd < 0) {
        error_set(error, "you have no running session %.64s; see: sandvault ps", id);
        error->code = ESRCH;
    }
    return fd;
}

void claims_sweep(void) {
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    for (const char *name = NULL; (name = folder_next(folder));) {
        AUTO_CLOSE int held = open_if_held(name);
        if (held < 0 && (!session_id_is_valid(name) || sandbox_sweep(name)))
            unlinkat(dirfd(folder), name, 0);
    }
}
