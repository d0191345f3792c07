#include "cli/policy/preset.h"

#include <errno.h>
#include <string.h>

#include "cli/fs/caller.h"
#include "lib/base/embedded.h"
#include "lib/base/file.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"

static void list_folders(StringList *folders) {
    list_adopt(folders, string_format("%s/presets", caller_config_path()));
    list_add(folders, LAYOUT_CONFIG "/presets");
}

static void add_name(StringList *names, const char *file_name) {
    if (!text_ends_with(file_name, ".json"))
        return;
    AUTO_FREE char *name = string_format("%.*s", (int)(strlen(file_name) - strlen(".json")), file_name);
    list_add_unique(names, name);
}

void preset_names(StringList *names) {
    AUTO_LIST StringList folders = {0};
    list_folders(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FOLDER DIR *folder = opendir(folders.items[i]);
        for (const char *name = folder_next(folder); name; name = folder_next(folder))
            add_name(names, name);
    }
    for (const EmbeddedFile *file = embedded_files; file->path; file++)
        if (path_below(file->path, SOURCE_PRESETS))
            add_name(names, path_name(file->path));
    list_sort(names);
}

static bool refuse_name(const char *name, Error *error) {
    AUTO_LIST StringList names = {0};
    preset_names(&names);
    AUTO_FREE char *listed = list_join(&names, ", ");
    const char *nearest = text_nearest(name, &names);
    if (nearest)
        error_set(error, "there is no preset '%s'; did you mean \"%s\"?", name, nearest);
    else
        error_set(error, "there is no preset '%s'; the presets are %s", name, listed);
    error->code = ENOENT;
    return false;
}

bool preset_read(const char *name, const char *project, PolicyFile *file, Error *error) {
    // The name becomes part of a path, so it is checked as an entry of "extends" is.
    if (!key_find(policy_keys, "extends")->check(name, NULL, error))
        return false;
    AUTO_LIST StringList folders = {0};
    list_folders(&folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s.json", folders.items[i], name);
        if (policy_file_read(path, project, file, error))
            return true;
        if (error->code != ENOENT)
            return false;
    }
    if (source_built_in(name, &file->source, error))
        return true;
    if (error->code == ENOENT)
        return refuse_name(name, error);
    return false;
}
