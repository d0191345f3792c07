#include "cli/secrets/value_file.h"

#include <fcntl.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/secrets/value_text.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/wildcard.h"
#include "lib/dotenv/dotenv.h"
#include "lib/policy/files.h"

char *value_file_locate(const Secret *secret, const char *folder) {
    const char *named = secret->file.text;
    if (named[0] == '/' || path_below(named, "~"))
        return agent_paths_resolve_as_far_as_safe(named);
    if (!folder)
        return NULL;
    AUTO_FREE char *path = path_join(folder, named);
    return agent_paths_resolve_as_far_as_safe(path);
}

static bool is_hidden(const Policy *policy, const char *project, const char *path) {
    AUTO_FILE_RULES FileRules rules = {0};
    files_compile(policy, &(FilePlaces){.project = project, .home = caller_home()}, &rules);
    return files_judge(&rules, path, false).hidden != NULL;
}

bool value_file_redact(Policy *policy, const Secret *secret, const char *project, const char *path, Error *error) {
    AUTO_BUFFER Buffer pattern = {0};
    wildcard_append_literal(&pattern, path);
    if (rules_find(&policy->files.redact, buffer_text(&pattern)) || is_hidden(policy, project, path))
        return true;
    // The supervisor discards a rule that claims to be the ceiling's.
    Layer layer = secret->file.layer;
    if (layer.kind == LAYER_CEILING)
        layer.kind = LAYER_USER;
    if (!policy_add(policy, "files.redact", buffer_text(&pattern), layer, error))
        return error_wrap(error, "secrets.%s.file (%s)", secret->name, layer.name);
    return true;
}

bool value_files_redact(Policy *policy, const char *project, Error *error) {
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        AUTO_FREE char *path = secret->file.present ? value_file_locate(secret, project) : NULL;
        if (path && !value_file_redact(policy, secret, project, path, error))
            return false;
    }
    return true;
}

static bool read_text(const char *path, Buffer *text, Error *error) {
    struct stat status = {0};
    AUTO_CLOSE int fd = agent_paths_open_file(path, &status, error);
    if (fd < 0)
        return false;
    if (status.st_nlink > 1 && agent_could_write(path, NULL))
        return error_set(error, "%s is a hard link, which an agent could have made to another file; make it a copy",
                         path);
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(fd, DOTENV_MAX_BYTES, &bytes, error))
        return error_wrap(error, "%s", path);
    if (!encoding_decode_lines(buffer_text(&bytes), bytes.length, text, error))
        return error_wrap(error, "%s", path);
    return true;
}

char *value_file_read(const char *path, const char *name, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!read_text(path, &text, error))
        return NULL;
    char *value = value_from_file(path, buffer_text(&text), name, error);
    if (!value)
        error_wrap(error, "%s", path);
    return value;
}
