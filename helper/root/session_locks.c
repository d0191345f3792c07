#include "helper/root/session_locks.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "helper/root/sandbox.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"

// `name` is an ID, or the name of its control socket.
static char *lock_path(const char *name) {
    return string_format("%s/%.*s", LAYOUT_SESSIONS, SESSION_ID_LENGTH, name);
}

static char *socket_path(const char *id, uid_t caller) {
    return string_format("%s/%s.%u", LAYOUT_SESSIONS, id, caller);
}

int session_lock_create(char id[SESSION_ID_LENGTH + 1], Error *error) {
    unsigned char random[SESSION_ID_LENGTH / 2];
    if (getentropy(random, sizeof random) != 0) {
        error_errno(error, "cannot draw a session's ID");
        return -1;
    }
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(id + 2 * i, 3, "%02x", random[i]);
    AUTO_FREE char *path = lock_path(id);
    return lock_open(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, LOCK_EX, error);
}

int session_lock_publish(int lock, uid_t caller, const SessionInfo *session, Error *error) {
    // The file is written first, so that whoever finds the socket can read it.
    AUTO_MESSAGE Message stored = {0};
    session_info_put(&stored, session);
    if (pwrite(lock, stored.body.data, stored.body.length, 0) != (ssize_t)stored.body.length) {
        error_errno(error, "cannot write %s/%s", LAYOUT_SESSIONS, session->id);
        return -1;
    }
    AUTO_FREE char *path = socket_path(session->id, caller);
    int control = socket_listen(path);
    if (control < 0)
        error_errno(error, "cannot create %s", path);
    return control;
}

void session_lock_withdraw(const char *id, uid_t caller) {
    AUTO_FREE char *path = socket_path(id, caller);
    unlink(path);
}

void session_lock_remove(const char *id) {
    AUTO_FREE char *path = lock_path(id);
    unlink(path);
}

void session_locks_list(uid_t caller, StringList *ids) {
    AUTO_FREE char *suffix = string_format(".%u", caller);
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    for (const char *name = folder_next(folder); name; name = folder_next(folder))
        if (strlen(name) > SESSION_ID_LENGTH && strcmp(name + SESSION_ID_LENGTH, suffix) == 0)
            list_adopt(ids, string_format("%.*s", SESSION_ID_LENGTH, name));
}

bool session_lock_read(const char *id, SessionInfo *session) {
    AUTO_FREE char *path = lock_path(id);
    if (!lock_is_held(AT_FDCWD, path))
        return false;
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, &(Error){0}))
        return false;
    session_info_get(&stored, session);
    return !stored.malformed;
}

int session_lock_connect(const char *id, uid_t caller, Error *error) {
    // The ID becomes part of a path, so it must be nothing but an ID. The uid in that path is what keeps the caller to
    // their own sessions, and another's session gets the same answer as none.
    AUTO_FREE char *path = socket_path(id, caller);
    int control = session_id_is_valid(id) ? socket_connect(path) : -1;
    if (control < 0) {
        error_set(error, "you have no running session %.64s; see: sandvault ps", id);
        error->code = ESRCH;
    }
    return control;
}

void session_locks_sweep(void) {
    AUTO_FOLDER DIR *folder = opendir(LAYOUT_SESSIONS);
    for (const char *name = folder_next(folder); name; name = folder_next(folder)) {
        AUTO_FREE char *path = lock_path(name);
        if (lock_is_held(AT_FDCWD, path))
            continue;
        // A lock's file stays for the next sweep if something of its sandbox does. A control socket just goes.
        bool is_lock = session_id_is_valid(name);
        if (is_lock && !sandbox_sweep(name))
            continue;
        unlinkat(dirfd(folder), name, 0);
    }
}
