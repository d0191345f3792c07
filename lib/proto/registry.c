#include "lib/proto/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/lock.h"

#define NEXT_UID LAYOUT_PROJECTS "/next-uid"

enum { REGISTRY_VERSION = 1 };

int registry_lock(Error *error) {
    return lock_open(AT_FDCWD, LAYOUT_PROJECTS, O_RDONLY | O_DIRECTORY, LOCK_EX, error);
}

bool registry_read_list(const char *path, ProjectList *projects, Error *error) {
    AUTO_MESSAGE Message stored = {0};
    // A list with no file is empty.
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, error))
        return error->code == ENOENT;
    if (wire_get_number(&stored, UINT64_MAX) > REGISTRY_VERSION)
        return error_set(error, "%s was written by a later sandvault; upgrade, then run: sudo sandvault setup", path);
    projects_get(&stored, projects);
    if (!wire_finish(&stored, error))
        return error_set(error, "%s is damaged; restore it from a backup", path);
    return true;
}

bool registry_write_list(const char *path, const ProjectList *projects, Error *error) {
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, REGISTRY_VERSION);
    projects_put(&stored, projects);
    return file_replace(AT_FDCWD, path, stored.body.data, stored.body.length, 0600, error);
}

bool registry_read(uid_t caller, ProjectList *projects, Error *error) {
    AUTO_FREE char *path = string_format("%s/%u", LAYOUT_PROJECTS, caller);
    return registry_read_list(path, projects, error);
}

bool registry_write(uid_t caller, const ProjectList *projects, Error *error) {
    AUTO_FREE char *path = string_format("%s/%u", LAYOUT_PROJECTS, caller);
    return registry_write_list(path, projects, error);
}

bool registry_next_uid(const Settings *settings, uint64_t *next, Error *error) {
    *next = settings->first_uid;
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, NEXT_UID, 64, &text, error))
        return error->code == ENOENT;
    uint64_t stored = strtoull(buffer_text(&text), NULL, 10);
    if (stored > *next)
        *next = stored;
    return true;
}

bool registry_is_spare(uid_t uid) {
    AUTO_FREE char *name = string_format("%s%u", POOL_ACCOUNT_PREFIX, uid);
    const struct passwd *user = getpwuid(uid);
    return user && strcmp(user->pw_name, name) == 0 && account_is_ours(user);
}

static bool is_available(uid_t uid) {
    bool is_in_use = getpwuid(uid) || getgrgid(uid);
    return !is_in_use || registry_is_spare(uid);
}

bool registry_find_uid(const Settings *settings, uid_t *uid, Error *error) {
    uint64_t next = 0;
    if (!registry_next_uid(settings, &next, error))
        return false;
    while (next <= settings->last_uid && !is_available((uid_t)next))
        next++;
    if (next > settings->last_uid)
        return error_set(error, "every uid for project accounts has been used; raise last_uid in %s", LAYOUT_SETTINGS);
    *uid = (uid_t)next;
    return true;
}

bool registry_take_uid(const Settings *settings, uid_t *uid, Error *error) {
    if (!registry_find_uid(settings, uid, error))
        return false;
    // The counter only ever rises. If a uid were used twice, the new project would own any files that the old one left.
    AUTO_FREE char *after = string_format("%u\n", *uid + 1);
    return file_replace(AT_FDCWD, NEXT_UID, after, strlen(after), 0600, error);
}
