#include "cli/project/template.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/fs/caller.h"
#include "cli/project/name.h"
#include "lib/base/file.h"

bool template_check_name(const char *name, Error *error) {
    if (!name_is_plain(name))
        return error_set(error, "'%s' is not a template's name: " NAME_RULE, name);
    return true;
}

json_t *template_read(const char *name, Error *error) {
    if (!template_check_name(name, error))
        return NULL;
    AUTO_FREE char *folder = string_format("%s/" TEMPLATES_FOLDER "/%s", caller_state_folder(), name);
    AUTO_FREE char *path = string_format("%s/" TEMPLATE_METADATA, folder);
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, 1 << 16, &text, error)) {
        if (error->code == ENOENT)
            error_set(error, "you have no template '%s'; see: sandvault template list", name);
        return NULL;
    }
    AUTO_JSON *metadata = json_loads(buffer_text(&text), 0, NULL);
    if (json_integer_at(metadata, "version") != TEMPLATE_VERSION || !name_is_plain(json_text_at(metadata, "home"))) {
        error_set(error, "%s is damaged, or from a later sandvault; save the template again", path);
        return NULL;
    }
    AUTO_FREE char *home = string_format("%s/%s", folder, json_text_at(metadata, "home"));
    json_object_set_new(metadata, "name", json_string(name));
    json_object_set_new(metadata, "path", json_string_nocheck(home));
    return json_incref(metadata);
}

json_t *template_list(void) {
    AUTO_FREE char *path = string_format("%s/" TEMPLATES_FOLDER, caller_state_folder());
    AUTO_FOLDER DIR *folder = opendir(path);
    AUTO_LIST StringList names = {0};
    for (const char *name = NULL; (name = folder_next(folder));)
        list_add(&names, name);
    list_sort(&names);
    json_t *templates = json_array();
    for (size_t i = 0; i < names.count; i++)
        json_array_append_new(templates, template_read(names.items[i], &(Error){0}));
    return templates;
}
