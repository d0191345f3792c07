// The settings that come back. The guard's list says which changes are safe, and those are made to the person's own
// text. None of the session's text is kept, not even a comment.
#include <fnmatch.h>

#include "cli/git/allowlist.h"
#include "cli/snapshot/git_refs.h"
#include "cli/snapshot/strict_parts.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// The person's repository keeps its format, and the patterns of a sparse checkout do not come back.
static const char *const fixed_keys[] = {"core.repositoryformatversion",
                                         "extensions.objectformat",
                                         "extensions.refstorage",
                                         "extensions.relativeworktrees",
                                         "core.bare",
                                         NULL};
static const char *const sparse_keys[] = {"core.sparsecheckout*", "index.sparse", NULL};

typedef struct {
    StrictRepository *repository;
    const char *path; // relative to the repository
    Buffer old_text, judged_text;
    GitConfig old, judged;
} ConfigFile;

static void config_file_free(ConfigFile *file) {
    buffer_free(&file->old_text);
    buffer_free(&file->judged_text);
    git_config_free(&file->old);
    git_config_free(&file->judged);
}

static bool matches(const char *const *patterns, const char *key) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, key, 0) == 0)
            return true;
    return false;
}

static bool allows_work_tree(const char *value, void *context) {
    const StrictRepository *repository = context;
    return strict_is_submodules_tree(repository->request, repository->path, value);
}

// Names each key once.
static void leave_settings(const ConfigFile *file, const StringList *keys) {
    enum { MAX_NAMED = 6 };
    AUTO_LIST StringList named = {0};
    for (size_t i = 0; i < keys->count && named.count <= MAX_NAMED; i++)
        list_add_unique(&named, named.count < MAX_NAMED ? keys->items[i] : "and more");
    AUTO_FREE char *text = list_join(&named, ", ");
    if (named.count)
        strict_leave(file->repository, file->path, "%s", text);
}

// Leaves in `judged` the session's settings without its unsafe changes, and adds the keys of those to `left`.
static bool judge(ConfigFile *file, const Entry *after, StringList *left, Error *error) {
    StrictRepository *repository = file->repository;
    AUTO_JSON *refs = git_refs_read(repository->store, &repository->folder.before, &repository->format, error);
    if (!refs)
        return false;
    const char *branch = git_ref_target(git_refs_get(refs, "HEAD"));
    AUTO_FREE char *path = strict_join(repository->path, file->path);
    // No new remote may be a folder: a push would run the hooks there, and a fetch could copy what is private.
    GitConfigPlace place = {.path = path,
                            .checked_out = branch ? path_below(branch, "refs/heads") : NULL,
                            .allows_work_tree = allows_work_tree,
                            .context = repository,
                            .refs = refs};
    AUTO_BUFFER Buffer text = {0};
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    bool is_plain =
        !after->kind || (after->kind == ENTRY_FILE && !after->omitted && after->size <= GIT_CONFIG_MAX_BYTES);
    if (is_plain && after->kind && !objects_get(repository->store, &after->hash, GIT_CONFIG_MAX_BYTES, &text, error))
        return false;
    const Buffer *judged = &text;
    if (!is_plain || !git_config_judge_at(&place, &file->old_text, &text, &unsafe, &file->judged_text)) {
        list_add(left, "not a file of settings that git would read");
        judged = &file->old_text;
    }
    for (size_t i = 0; i < unsafe.count; i++)
        list_add(left, unsafe.items[i].key);
    if (!git_config_parse(unsafe.count ? &file->judged_text : judged, &file->judged))
        return error_set(error, "%s is malformed", file->path);
    return true;
}

// From each key to the list of its values.
static json_t *group_by_key(const GitConfig *config) {
    json_t *groups = json_object();
    for (const GitSetting *setting = config->items; setting < config->items + config->count; setting++) {
        if (!json_object_get(groups, setting->key))
            json_object_set_new_nocheck(groups, setting->key, json_array());
        json_array_append_new(json_object_get(groups, setting->key),
                              setting->value ? json_string_nocheck(setting->value) : json_null());
    }
    return groups;
}

// Adds to `changed` the keys of `first` that have other values in `second`, and may be changed.
static void find_changed(const ConfigFile *file, json_t *first, const json_t *second, json_t *changed,
                         StringList *left) {
    bool is_new_repository = !file->repository->folder.before.kind;
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach(first, key, values) {
        if (json_equal(values, json_object_get(second, key)))
            continue;
        if (matches(sparse_keys, key))
            list_add(left, key);
        else if (!matches(fixed_keys, key) || (is_new_repository && strcmp(key, "core.bare") == 0))
            json_object_set_new_nocheck(changed, key, json_true());
    }
}

// The person's text, without the settings of the changed keys.
static void cut_out(const ConfigFile *file, const json_t *changed, Buffer *text) {
    size_t at = 0;
    for (const GitSetting *setting = file->old.items; setting < file->old.items + file->old.count; setting++)
        if (json_object_get(changed, setting->key))
            git_config_skip(&file->old_text, setting, &at, text);
    buffer_append(text, buffer_text(&file->old_text) + at, file->old_text.length - at);
}

static void append_changed(const ConfigFile *file, const json_t *changed, Buffer *text) {
    // The last line may lack its line break, and a backslash at its end would swallow one.
    if (text->length && !text_ends_with(text->data, "\n"))
        buffer_append_text(text, "\n");
    if (text_ends_with(buffer_text(text), "\\\n") || text_ends_with(buffer_text(text), "\\\r\n"))
        buffer_append_text(text, "\n");
    AUTO_FREE char *heading = string_copy("");
    for (const GitSetting *setting = file->judged.items; setting < file->judged.items + file->judged.count; setting++) {
        if (!json_object_get(changed, setting->key))
            continue;
        AUTO_BUFFER Buffer section = {0};
        git_config_append(&section, setting->key, setting->value);
        size_t length = strcspn(section.data, "\n") + 1;
        // Settings that follow each other in one section share its heading.
        bool continues = strlen(heading) == length && text_starts_with(section.data, heading);
        buffer_append_text(text, section.data + (continues ? length : 0));
        memory_release(&heading);
        heading = string_format("%.*s", (int)length, section.data);
    }
}

// `text` starts with what must come first in a new file, and gets the whole.
static bool rewrite(StrictRepository *repository, const char *path, const Versions *versions, Buffer *text,
                    Error *error) {
    AUTO(config_file_free) ConfigFile file = {.repository = repository, .path = path};
    if (!git_copy_read(repository->store, &repository->folder.before, path, GIT_CONFIG_MAX_BYTES, &file.old_text,
                       error))
        return false;
    if (!git_config_parse(&file.old_text, &file.old))
        return error_set(error, "your %s is malformed", path);
    AUTO_LIST StringList left = {0};
    if (!judge(&file, &versions->after, &left, error))
        return false;
    AUTO_JSON *old_groups = group_by_key(&file.old);
    AUTO_JSON *new_groups = group_by_key(&file.judged);
    AUTO_JSON *changed = json_object();
    find_changed(&file, old_groups, new_groups, changed, &left);
    find_changed(&file, new_groups, old_groups, changed, &left);
    leave_settings(&file, &left);
    if (json_object_size(changed) == 0 && text->length == 0)
        return true;
    cut_out(&file, changed, text);
    append_changed(&file, changed, text);
    return strict_put_text(repository, path, buffer_text(text), error);
}

// A config that git could not have used leaves the format as the person had it.
static bool find_formats(StrictRepository *repository, Error *error) {
    const Versions *folder = &repository->folder;
    if (!git_copy_read_format(repository->store, folder->before.kind ? &folder->before : &folder->after,
                              &repository->format, error))
        return false;
    Entry config;
    if (!git_copy_find(repository->store, &folder->after, "config", &config, error))
        return false;
    if (config.kind != ENTRY_FILE ||
        !git_copy_read_format(repository->store, &folder->after, &repository->agent_format, &(Error){0}))
        repository->agent_format = repository->format;
    if (repository->agent_format.is_sha256 != repository->format.is_sha256)
        return error_set(error, "the session changed the hash that names its objects");
    return true;
}

bool strict_write_config(StrictRepository *repository, Error *error) {
    if (!find_formats(repository, error))
        return false;
    Versions file;
    if (!versions_find(repository->store, &repository->folder, "config", &file, error))
        return false;
    AUTO_BUFFER Buffer text = {0};
    if (!repository->folder.before.kind)
        git_format_append(&repository->format, &text);
    else if (!versions_may_differ(&file))
        return true;
    return rewrite(repository, "config", &file, &text, error);
}

bool strict_write_worktree_config(StrictRepository *repository, const Checkout *checkout, Error *error) {
    Versions file;
    if (!versions_find(repository->store, &checkout->folder, "config.worktree", &file, error))
        return false;
    if (!versions_may_differ(&file))
        return true;
    AUTO_FREE char *path = path_join(checkout->path, "config.worktree");
    AUTO_BUFFER Buffer text = {0};
    return rewrite(repository, path, &file, &text, error);
}
