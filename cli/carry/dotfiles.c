// People link a whole ~/.claude among their dotfiles, and its login would come with it.
#include <string.h>

#include "cli/carry/carry.h"
#include "cli/fs/agent_paths.h"
#include "cli/redact/prose.h"
#include "cli/ui/output.h"
#include "lib/base/embedded.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/source.h"
#include "lib/proto/seed_files.h"

static DotfileKind judge_by_entry(const Carry *carry, const json_t *entry, const char *path, const char *source,
                                  const struct stat *status, Buffer *kept) {
    AUTO_LIST StringList never = {0};
    carry_add_words(&never, entry, "never");
    for (size_t i = 0; i < never.count; i++)
        if (carry_names_file(entry, never.items[i], path, status))
            return DOTFILE_CREDENTIAL;
    AUTO_LIST StringList paths = {0};
    if (carry_format(entry) < CARRY_GIT)
        carry_list_paths(entry, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        if (!carry_names_file(entry, paths.items[i], path, status))
            continue;
        AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(entry);
        Error why;
        if (!carry_read_settings(carry, entry, source, &filter, kept, &why))
            output_notice("a dotfile is left out, since it cannot be searched for credentials: %s", why.message);
        return DOTFILE_FILTERED;
    }
    return DOTFILE_AS_IT_IS;
}

// An agent keeps its files in a folder that is named after it. So most dotfiles need no preset to be read.
static bool mentions(const char *path, const char *agent) {
    AUTO_FREE char *whole = string_format("/%s/", path);
    for (const char *at = strcasestr(whole, agent); at; at = strcasestr(at + 1, agent))
        if (strchr("./", at[-1]) && strchr("./", at[strlen(agent)]))
            return true;
    return false;
}

// Each is read once.
static const json_t *entries_of(const char *preset) {
    static json_t *read;
    if (!read)
        read = json_object();
    if (!json_object_get(read, preset)) {
        AUTO_SOURCE Source source = {0};
        source_built_in(preset, &source, &(Error){0});
        bool is_agent = json_object_get(source.document, "agent");
        json_t *entries = is_agent ? json_object_get(source.document, "carry") : NULL;
        json_object_set_new(read, preset, entries ? json_incref(entries) : json_object());
    }
    return json_object_get(read, preset);
}

// Such as a backup of the settings, which no preset names.
static DotfileKind clean_unlisted(const char *source, Buffer *kept) {
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read(source, SEED_FILES_MAX_BYTES, &text, &(Error){0}))
        return DOTFILE_AS_IT_IS;
    bool is_data = strstr(path_name(source), ".json") || strstr(path_name(source), ".toml");
    if (memchr(buffer_text(&text), '\0', text.length))
        return DOTFILE_AS_IT_IS;
    text_clean(buffer_text(&text), text.length, is_data ? CLEAN_DATA : CLEAN_CODE, kept);
    return text_buffers_equal(&text, kept) ? DOTFILE_AS_IT_IS : DOTFILE_FILTERED;
}

DotfileKind carry_judge_dotfile(const Carry *carry, const char *path, const char *source, const struct stat *status,
                                Buffer *kept) {
    bool is_agents = false;
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        const char *name = path_below(file->path, SOURCE_PRESETS);
        AUTO_FREE char *preset = name ? string_format("%.*s", (int)strcspn(name, "."), name) : NULL;
        if (!preset || (!mentions(path, preset) && !mentions(source, preset)))
            continue;
        const char *key = NULL;
        const json_t *entry = NULL;
        json_object_foreach((json_t *)entries_of(preset), key, entry) {
            is_agents = true;
            DotfileKind kind = judge_by_entry(carry, entry, path, source, status, kept);
            if (kind != DOTFILE_AS_IT_IS)
                return kind;
        }
    }
    return is_agents ? clean_unlisted(source, kept) : DOTFILE_AS_IT_IS;
}
