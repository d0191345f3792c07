#include "cli/admin/volume.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/admin/install.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/proto/plan.h"

static bool holds_anything(const char *volume, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", volume, name);
    AUTO_FOLDER DIR *listing = opendir(path);
    return folder_next(listing);
}

static bool check_place(const char *path, const Settings *settings, Error *error) {
    bool storable = strlen(path) < VOLUME_PATH_SIZE && !strpbrk(path, "#:\t\r\n") && !text_ends_with(path, " ");
    if (!storable)
        return error_set(error, "the path must have under %d bytes, and no #, : or line break", VOLUME_PATH_SIZE);
    if (!path[1] || share_is_system_path(path) || path_below(path, "/opt"))
        return error_set(error, "it is a system folder, which every session can read; choose another");
    // Homes on the default volume stay out of every share, and are purged, wherever new ones go.
    if (strcmp(settings->volume, LAYOUT_STATE) != 0 && holds_anything(settings->volume, "homes"))
        return error_set(error, "projects still have their homes on %s; see `sandvault project remove`",
                         settings->volume);
    if (strcmp(path, LAYOUT_STATE) != 0 && (holds_anything(path, "homes") || holds_anything(path, "shared")))
        return error_set(error, "its homes or shared folder is in use; name a new folder on that volume");
    return install_check_ancestry(path, error) && volume_check_file_system(path, error);
}

static bool names_volume(const char *line) {
    line += text_mark_length(line);
    line += strspn(line, " \t");
    return strncasecmp(line, "volume", strlen("volume")) == 0;
}

static bool store(const char *path, Error *error) {
    AUTO_BUFFER Buffer before = {0};
    AUTO_BUFFER Buffer after = {0};
    if (!file_read(AT_FDCWD, LAYOUT_SETTINGS, 64 << 10, &before, error) && error->code != ENOENT)
        return false;
    for (const char *line = buffer_text(&before); *line;) {
        size_t length = strcspn(line, "\n");
        if (!names_volume(line))
            text_append(&after, "%.*s\n", (int)length, line);
        line += length + (line[length] == '\n');
    }
    text_append(&after, "volume = %s\n", path);
    return file_replace(AT_FDCWD, LAYOUT_SETTINGS, after.data, after.length, 0644, error);
}

bool volume_choose(const char *path, Settings *settings, Error *error) {
    char real[PATH_MAX];
    struct stat status;
    // It is not made here: on a volume that is not mounted, that would fill the disk underneath.
    if (!realpath(path, real) || stat(real, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, "--volume %s is not a folder; mount the volume, or make the folder, first", path);
    if (strcmp(real, settings->volume) == 0)
        return true;
    if (!check_place(real, settings, error))
        return error_wrap(error, "--volume %s", real);
    memcpy(settings->volume, real, strlen(real) + 1);
    return install_folders(settings, error) && store(real, error);
}
