// RUNS AS ROOT, and rewrites helper.conf.
#include "cli/admin/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/proto/plan.h"

enum { SETTINGS_FILE_MAX_BYTES = 64 << 10 };

static bool holds_anything(const char *volume, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", volume, name);
    AUTO_FOLDER DIR *listing = opendir(path);
    return folder_next(listing) != NULL;
}

// The path must read back the same from helper.conf, and from the home field of the user database.
static bool is_storable(const char *path) {
    return strlen(path) < VOLUME_PATH_SIZE && !strpbrk(path, "#:\t\r\n") && !text_ends_with(path, " ");
}

static bool is_system_folder(const char *path) {
    return strcmp(path, "/") == 0 || share_is_system_path(path) || path_below(path, "/opt");
}

static bool is_default_volume(const char *path) {
    return strcmp(path, LAYOUT_STATE) == 0;
}

static bool check_new_volume(const char *path, const Settings *settings, Error *error) {
    if (!is_storable(path))
        return error_set(error, "the path must have under %d bytes, and no #, : or line break", VOLUME_PATH_SIZE);
    if (is_system_folder(path))
        return error_set(error, "it is a system folder, which every session can read; choose another");
    // Only the default volume and the current one are kept out of every share, and purged. Homes that were left on any
    // other would lose both.
    if (!is_default_volume(settings->volume) && holds_anything(settings->volume, "homes"))
        return error_set(error, "projects still have their homes on %s; see `sandvault project remove`",
                         settings->volume);
    // `uninstall --purge` deletes all of homes/, so it must hold nothing that is not ours.
    bool is_in_use = holds_anything(path, "homes") || holds_anything(path, "shared");
    if (!is_default_volume(path) && is_in_use)
        return error_set(error, "its homes or shared folder is in use; name a new folder on that volume");
    if (!install_check_ancestry(path, error))
        return false;
    return volume_check_file_system(path, error);
}

static bool is_volume_line(const char *line) {
    const char *key = line + strspn(line, " \t");
    return strncasecmp(key, "volume", strlen("volume")) == 0;
}

static bool write_setting(const char *path, Error *error) {
    AUTO_BUFFER Buffer before = {0};
    if (!encoding_read_file(AT_FDCWD, LAYOUT_SETTINGS, SETTINGS_FILE_MAX_BYTES, &before, error) &&
        error->code != ENOENT)
        return false;
    AUTO_BUFFER Buffer after = {0};
    const char *line = buffer_text(&before);
    while (*line) {
        size_t length = strcspn(line, "\n");
        if (!is_volume_line(line))
            text_append(&after, "%.*s\n", (int)length, line);
        line += length;
        if (*line == '\n')
            line++;
    }
    text_append(&after, "volume = %s\n", path);
    return file_replace(AT_FDCWD, LAYOUT_SETTINGS, after.data, after.length, 0644, error);
}

static bool resolve_folder(const char *path, char real[PATH_MAX]) {
    if (!realpath(path, real))
        return false;
    struct stat status;
    if (stat(real, &status) != 0)
        return false;
    return S_ISDIR(status.st_mode);
}

bool volume_choose(const char *path, Settings *settings, Error *error) {
    char real[PATH_MAX];
    // The folder is not made here: if its volume were not mounted, the homes would fill the disk underneath.
    if (!resolve_folder(path, real))
        return error_set(error, "--volume %s is not a folder; mount the volume, or make the folder, first", path);
    if (strcmp(real, settings->volume) == 0)
        return true;
    if (!check_new_volume(real, settings, error))
        return error_wrap(error, "--volume %s", real);
    // is_storable has checked the length.
    memcpy(settings->volume, real, strlen(real) + 1);
    // The folders come first, so that a running helper never reads of a volume that is not ready.
    if (!install_folders(settings, error))
        return false;
    return write_setting(real, error);
}
