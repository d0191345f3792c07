// RUNS AS ROOT, in `setup` and `uninstall --purge`. The install_check_ functions also run as the caller.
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

#define RUN_SETUP "; run: sudo sandvault setup"

enum { PROGRAM_MAX_BYTES = 256 << 20, EMBEDDED_MAX_BYTES = 1 << 20, HELPER_TIMEOUT_MS = 15000 };

const char *const install_service_accounts[] = {SUPERVISOR_ACCOUNT, GATEWAY_ACCOUNT, RECORDER_ACCOUNT, NULL};

// Each stands after its parent.
static const struct {
    const char *path;
    mode_t mode;
} root_folders[] = {
    {LAYOUT_CONFIG, 0755},   {LAYOUT_STATE, 0755},       {LAYOUT_PROGRAMS, 0755},
    {LAYOUT_PROJECTS, 0700}, {LAYOUT_SECRET_KEYS, 0700}, {LAYOUT_LOG, 0755},
};
static const char *const volume_folders[] = {"homes", "shared"};

bool install_require_root(const char *command, Error *error) {
    umask(022);
    if (geteuid() != 0)
        return error_set(error, "this needs root; run: sudo sandvault %s", command);
    return true;
}

// Looks at `path` itself, and not at where a symbolic link leads.
static bool only_root_can_write(const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0)
        return false;
    return status.st_uid == 0 && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

static bool make_root_folder(const char *path, mode_t mode, Error *error) {
    if (mkdir(path, mode) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", path);
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno(error, "cannot examine %s", path);
    // Someone else's folder is not taken over, since they may have put anything in it.
    if (status.st_uid != 0)
        return error_set(error, "%s must belong to root; look at what it holds, then change its owner", path);
    if ((status.st_mode & 07777) == mode)
        return true;
    if (chmod(path, mode) != 0)
        return error_errno(error, "cannot change %s", path);
    return true;
}

bool install_folders(const Settings *settings, Error *error) {
    for (size_t i = 0; i < COUNT_OF(root_folders); i++)
        if (!make_root_folder(root_folders[i].path, root_folders[i].mode, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(volume_folders); i++) {
        AUTO_FREE char *path = string_format("%s/%s", settings->volume, volume_folders[i]);
        // Anyone may pass through to a folder of theirs, but only root may list them.
        if (!make_root_folder(path, 0711, error))
            return false;
    }
    return install_check_volume(settings, error);
}

// Root makes homes there by path. Whoever could rename a folder on that path could send root somewhere else.
bool install_check_ancestry(const char *folder, Error *error) {
    AUTO_FREE char *path = string_copy(folder);
    do {
        if (!only_root_can_write(path))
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

static bool make_secret_store(Error *error) {
    const struct passwd *owner = getpwnam(SUPERVISOR_ACCOUNT);
    if (!owner)
        return error_set(error, "the account " SUPERVISOR_ACCOUNT " is missing");
    if (mkdir(LAYOUT_SECRETS, 0700) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make %s", LAYOUT_SECRETS);
    if (lchown(LAYOUT_SECRETS, owner->pw_uid, owner->pw_gid) != 0)
        return error_errno(error, "cannot give %s to %s", LAYOUT_SECRETS, SUPERVISOR_ACCOUNT);
    return true;
}

bool install_accounts(Error *error) {
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!account_create(*name, ACCOUNT_ANY_ID, "/nonexistent", error))
            return false;
    if (!account_create_group(CALLERS_GROUP, error))
        return false;
    if (!make_secret_store(error))
        return false;
    return recorder_install(error);
}

bool install_check_accounts(Error *error) {
    for (const char *const *name = install_service_accounts; *name; name++)
        if (!getpwnam(*name))
            return error_set(error, "the account %s is missing" RUN_SETUP, *name);
    return true;
}

// The paths of the programs to copy: this CLI first, and then every file in the libexec folder beside it.
static bool list_programs(StringList *paths, Error *error) {
    char self[PATH_MAX];
    if (!platform_executable_path(self))
        return error_errno(error, "cannot find this program");
    list_add(paths, self);
    path_go_up(self);
    // The copy in LAYOUT_PROGRAMS has the others in its own folder.
    bool is_copy = strcmp(self, LAYOUT_PROGRAMS) == 0;
    AUTO_FREE char *folder = is_copy ? string_copy(self) : string_format("%s/../libexec/sandvault", self);
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = folder_next(listing); name; name = folder_next(listing))
        list_adopt(paths, string_format("%s/%s", folder, name));
    if (paths->count == 1)
        return error_set(error, "the service's programs are not in %s; install sandvault again", folder);
    return true;
}

// Where the program at `index` of that list is copied to. The CLI has one name there, whatever it was started as.
static char *copy_path(const StringList *paths, size_t index) {
    const char *name = index == 0 ? "sandvault" : path_name(paths->items[index]);
    return string_format("%s/%s", LAYOUT_PROGRAMS, name);
}

static bool copy_is_current(const char *copy, const Buffer *wanted) {
    if (!only_root_can_write(copy))
        return false;
    if (access(copy, X_OK) != 0)
        return false;
    AUTO_BUFFER Buffer found = {0};
    if (!file_read(AT_FDCWD, copy, PROGRAM_MAX_BYTES, &found, &(Error){0}))
        return false;
    return text_buffers_equal(&found, wanted);
}

bool install_programs(bool *changed, Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!list_programs(&paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_BUFFER Buffer wanted = {0};
        if (!file_read(AT_FDCWD, paths.items[i], PROGRAM_MAX_BYTES, &wanted, error))
            return false;
        AUTO_FREE char *copy = copy_path(&paths, i);
        if (copy_is_current(copy, &wanted))
            continue;
        *changed = true;
        // By a rename, so a process that is running keeps its old file.
        if (!file_replace(AT_FDCWD, copy, wanted.data, wanted.length, 0755, error))
            return false;
    }
    return true;
}

bool install_check_programs(Error *error) {
    AUTO_LIST StringList paths = {0};
    if (!list_programs(&paths, error))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_BUFFER Buffer wanted = {0};
        if (!file_read(AT_FDCWD, paths.items[i], PROGRAM_MAX_BYTES, &wanted, error))
            return false;
        AUTO_FREE char *copy = copy_path(&paths, i);
        if (!copy_is_current(copy, &wanted))
            return error_set(error, "%s is missing, out of date, or open to others" RUN_SETUP, copy);
    }
    return true;
}

bool install_embedded(const char *source, const char *path, bool *changed, Error *error) {
    const EmbeddedFile *wanted = embedded_find(source);
    AUTO_BUFFER Buffer present = {0};
    bool is_present = file_read(AT_FDCWD, path, EMBEDDED_MAX_BYTES, &present, &(Error){0});
    if (is_present && strcmp(buffer_text(&present), wanted->text) == 0)
        return true;
    *changed = true;
    return file_replace(AT_FDCWD, path, wanted->text, wanted->size, 0644, error);
}

bool install_await_helper(Error *error) {
    int64_t deadline = clock_now_ms() + HELPER_TIMEOUT_MS;
    while (clock_now_ms() < deadline) {
        AUTO_SERVICE Service service = NO_SERVICE;
        if (service_connect(&service, error))
            return service_call(&service, &(Message){.type = REQUEST_CHECK}, NULL, error);
        // Any other failure is not one that waiting would mend.
        if (error->code != ECONNREFUSED)
            return false;
        clock_sleep_ms(5);
    }
    return error_set(error, "the helper did not start; see %s", LAYOUT_HELPER_LOG);
}
