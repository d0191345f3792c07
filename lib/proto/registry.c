#include "lib/proto/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"

#define NEXT_UID LAYOUT_PROJECTS "/next-uid"

enum { REGISTRY_VERSION = 1 };

int registry_lock(Error *error) {
    AUTO_CLOSE int fd = open(LAYOUT_PROJECTS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && flock(fd, LOCK_EX) == 0)
        return descriptor_take(&fd);
    error_errno(error, "cannot lock %s", LAYOUT_PROJECTS);
    return -1;
}

bool registry_read(uid_t caller, ProjectList *projects, Error *error) {
    AUTO_FREE char *path = string_format("%s/%u", LAYOUT_PROJECTS, caller);
    AUTO_MESSAGE Message stored = {0};
    if (!file_read(AT_FDCWD, path, WIRE_MAX_BYTES, &stored.body, error))
        return error->code == ENOENT;
    if (wire_get_number(&stored, UINT64_MAX) > REGISTRY_VERSION)
        return error_set(error, "%s was written by a later sandvault; upgrade, then run: sudo sandvault setup", path);
    projects_get(&stored, projects);
    return wire_finish(&stored, error) || error_set(error, "%s is damaged; restore it from a backup", path);
}

bool registry_write(uid_t caller, const ProjectList *projects, Error *error) {
    AUTO_FREE char *path = string_format("%s/%u", LAYOUT_PROJECTS, caller);
    AUTO_MESSAGE Message stored = {0};
    wire_put_number(&stored, REGISTRY_VERSION);
    projects_put(&stored, projects);
    return file_replace(AT_FDCWD, path, stored.body.data, stored.body.length, 0600, error);
}

bool registry_next_uid(const Settings *settings, uint64_t *next, Error *error) {
    AUTO_BUFFER Buffer stored = {0};
    bool known = file_read(AT_FDCWD, NEXT_UID, 64, &stored, error) || error->code == ENOENT;
    *next = strtoull(buffer_text(&stored), NULL, 10);
    *next = *next < settings->first_uid ? settings->first_uid : *next;
    return known;
}

bool registry_is_spare(uid_t uid) {
    AUTO_FREE char *name = string_format("%s%u", POOL_ACCOUNT_PREFIX, uid);
    const struct passwd *user = getpwuid(uid);
    return user && strcmp(user->pw_name, name) == 0 && strcmp(user->pw_gecos, ACCOUNT_COMMENT) == 0;
}

bool registry_take_uid(const Settings *settings, uid_t *uid, Error *error) {
    uint64_t next = 0;
    if (!registry_next_uid(settings, &next, error))
        return false;
    while (next <= settings->last_uid && (getpwuid((uid_t)next) || getgrgid((gid_t)next)) &&
           !registry_is_spare((uid_t)next))
        next++;
    if (next > settings->last_uid)
        return error_set(error, "every uid for project accounts has been used; raise last_uid in %s", LAYOUT_SETTINGS);
    *uid = (uid_t)next;
    AUTO_FREE char *after = string_format("%u\n", *uid + 1);
    return file_replace(AT_FDCWD, NEXT_UID, after, strlen(after), 0600, error);
}
