#include "cli/admin/install.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/recorder.h"
#include "cli/client/service.h"
#include "lib/base/clock.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/list.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"
#include "lib/base/text.h"

#define FIX "; run: sudo sandvault setup"

enum { PROGRAM_MAX_BYTES = 256 << 20, HELPER_PATIENCE_MS = 15000 };

const char *const install_service_accounts[] = {SUPERVISOR_ACCOUNT, GATEWAY_ACCOUNT, RECORDER_ACCOUNT, NULL};

static const struct {
    const char *path;
    mode_t mode;
} folders[] = {
    {LAYOUT_CONFIG, 0755},   {LAYOUT_STATE, 0755},       {LAYOUT_PROGRAMS, 0755},
    {LAYOUT_PROJECTS, 0700}, {LAYOUT_SECRET_KEYS, 0700}, {LAYOUT_LOG, 0755},
};
static const char *const volume_folders[] = {"homes", "shared"};

bool install_require_root(const char *command, Error *error) {
    umask(022);
    return geteuid() == 0 || error_set(error, "this needs root; run: sudo sandvault %s", command);
}

static bool is_roots_alone(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool make_folder(const char *path, mode_t mode, Error *error) {
    struct stat status;
    if ((mkdir(path, mode) != 0 && errno != EEXIST) || stat(path, &status) != 0)
        return error_errno(error, "cannot make %s", path);
    if (status.st_uid != 0)
        return error_set(error, "%s must belong to root; look at what it holds, then change its owner", path);
    return (status.st_mode & 07777) == mode || chmod(path, mode) == 0 || error_errno(error, "cannot change %s", path);
}

bool install_folders(const Settings *settings, Error *error) {
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (!make_folder(folders[i].path, folders[i].mode, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(volume_folders); i++) {
        AUTO_FREE char *path = string_format("%s/%s", settings->volume, volume_folders[i]);
        if (!make_folder(path, 0711, error))
            return false;
    }
    return install_check_volume(settings, error);
}

// Root makes folders there by name, so nobody else may be able to move a folder on the way.
bool install_check_ancestry(const char *folder, Error *error) {
    AUTO_FREE char *path = string_copy(folder);
    do {
        if (!is_roots_alone(path))
            return error_set(error, "%s must be a real folder that only root can write, to hold the homes", path);
    } while (path_go_up(path));
    return true;
}

bool install_check_volume(const Settings *settings, Error *error) {
    for (size_t i = 0; i < COUNT_OF(volume_folders); i++) {
        AUTO_FREE char *path = string_format("%s/%s", settings->volume, volume_folders[i]);
        if (access(path, F_OK) != 0)
            return error_set(error, "%s is missing; mount its volume, or run: sudo sandvault setup", path);
        if (!install_check_ancestry(path, error))
            return false;
    }
    return true;
}

static bool install_secret_store(Error *error) {
    const struct passwd *owner = getpwnam(SUPERVISOR_ACCOUNT);
    return (owner && (mkdir(LAYOUT_SECRETS, 0700) == 0 || errno == EEXIST) &&
            lchown(LAYOUT_SECRETS, owner->pw_uid, owner->pw_gid) == 0) ||
           error_errno(error, "cannot make %s", LAYOUT_SECRETS);
}

bool install_accounts(Error *error) {
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!account_create(*name, ACCOUNT_ANY_ID, "/nonexistent", error))
            return false;
    return account_create_group(CALLERS_GROUP, error) && install_secret_store(error) && recorder_install(error);
}

bool install_check_accounts(Error *error) {
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!getpwnam(*name))
            return error_set(error, "the account %s is missing" FIX, *name);
    return true;
}

static bool list_programs(StringList *paths, Error *error) {
    char self[PATH_MAX];
    if (!platform_executable_path(self))
        return error_errno(error, "cannot find this program");
    list_add(paths, self);
    path_go_up(self);
    bool is_copy = strcmp(self, LAYOUT_PROGRAMS) == 0;
    AUTO_FREE char *folder = is_copy ? string_copy(self) : string_format("%s/../libexec/sandvault", self);
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = NULL; (name = folder_next(listing));)
        list_adopt(paths, string_format("%s/%s", folder, name));
    return paths->count > 1 ||
           error_set(error, "the service's programs are not in %s; install sandvault again", folder);
}

static bool compare_programs(bool mend, bool *differed, Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!list_programs(&paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *copy = string_format("%s/%s", LAYOUT_PROGRAMS, i ? path_name(paths.items[i]) : "sandvault");
        AUTO_BUFFER Buffer wanted = {0};
        AUTO_BUFFER Buffer found = {0};
        if (!file_read(AT_FDCWD, paths.items[i], PROGRAM_MAX_BYTES, &wanted, error))
            return false;
        if (is_roots_alone(copy) && access(copy, X_OK) == 0 &&
            file_read(AT_FDCWD, copy, PROGRAM_MAX_BYTES, &found, error) && text_buffers_equal(&found, &wanted))
            continue;
        *differed = true;
        if (!mend)
            return error_set(error, "%s is missing, out of date, or open to others" FIX, copy);
        if (!file_replace(AT_FDCWD, copy, wanted.data, wanted.length, 0755, error))
            return false;
    }
    return true;
}

bool install_programs(bool *changed, Error *error) {
    return compare_programs(true, changed, error);
}

bool install_check_programs(Error *error) {
    return compare_programs(false, &(bool){false}, error);
}

bool install_embedded(const char *source, const char *path, bool *changed, Error *error) {
    const EmbeddedFile *wanted = embedded_find(source);
    AUTO_BUFFER Buffer present = {0};
    if (file_read(AT_FDCWD, path, 1 << 20, &present, error) && strcmp(buffer_text(&present), wanted->text) == 0)
        return true;
    *changed = true;
    return file_replace(AT_FDCWD, path, wanted->text, wanted->size, 0644, error);
}

bool install_await_helper(Error *error) {
    for (int64_t deadline = clock_now_ms() + HELPER_PATIENCE_MS; clock_now_ms() < deadline; clock_sleep_ms(5)) {
        AUTO_SERVICE Service service = NO_SERVICE;
        if (service_connect(&service, error))
            return service_call(&service, &(Message){.type = REQUEST_CHECK}, NULL, error);
        if (error->code != ECONNREFUSED)
            return false;
    }
    return error_set(error, "the helper did not start; see %s", LAYOUT_HELPER_LOG);
}
