#include "cli/snapshot/repo_config.h"

#include <fnmatch.h>

#include "cli/git/allowlist.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

// A file's settings. Start one as {0}.
typedef struct {
    Buffer text;
    GitConfig config;
    json_t *values; // for each key, the set of its values
} Settings;

typedef struct {
    Settings of[SIDE_COUNT];
    bool keeps_format;
} Versions;

static void settings_free(Settings *settings) {
    buffer_free(&settings->text);
    git_config_free(&settings->config);
    json_decref(settings->values);
}

static void versions_free(Versions *versions) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        settings_free(&versions->of[side]);
}

static const char *value_of(const GitSetting *setting) {
    return setting->value ? setting->value : "true";
}

static void index_values(Settings *settings) {
    settings->values = json_object();
    for (size_t i = 0; i < settings->config.count; i++) {
        const GitSetting *setting = &settings->config.items[i];
        if (!json_object_get(settings->values, setting->key))
            json_object_set_new_nocheck(settings->values, setting->key, json_object());
        json_object_set_new_nocheck(json_object_get(settings->values, setting->key), value_of(setting), json_true());
    }
}

static bool holds(const Settings *settings, const GitSetting *setting) {
    return json_object_get(json_object_get(settings->values, setting->key), value_of(setting));
}

// False if one is too large, or is not what git would read.
static bool read_versions(ObjectStore *store, const RepoPath *path, Versions *versions) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        Settings *settings = &versions->of[side];
        const Entry *file = &path->of[side];
        if (file->omitted || entry_is_folder(file))
            return false;
        if (!objects_get(store, &file->hash, GIT_CONFIG_MAX_BYTES, &settings->text, &(Error){0}))
            return false;
        if (!git_config_parse(&settings->text, &settings->config))
            return false;
        index_values(settings);
    }
    return true;
}

// Whether git needs it to make sense of the refs and objects that are there now.
static bool is_of_format(const Versions *versions, const char *key) {
    if (!versions->keeps_format)
        return false;
    if (strcmp(key, "core.repositoryformatversion") == 0 || text_starts_with(key, "extensions."))
        return true;
    // A partial clone fetches what it lacks from its remote.
    if (fnmatch("remote.*.url", key, 0) != 0 && fnmatch("remote.*.promisor", key, 0) != 0)
        return false;
    AUTO_FREE char *promisor = string_format("%.*s.promisor", (int)(strrchr(key, '.') - key), key);
    return json_object_get(versions->of[SIDE_NOW].values, promisor) &&
           !json_object_get(versions->of[SIDE_TO].values, key);
}

// Adds to `touched` each key that keeps a value of the person's. `force` lets none stay where the session changed it.
static void take_out_old(const Versions *versions, bool force, json_t *touched, Buffer *merged) {
    const Settings *from = &versions->of[SIDE_FROM], *to = &versions->of[SIDE_TO], *now = &versions->of[SIDE_NOW];
    size_t at = 0;
    for (const GitSetting *setting = now->config.items; setting < now->config.items + now->config.count; setting++) {
        if (holds(to, setting) || is_of_format(versions, setting->key))
            continue;
        const json_t *wanted = json_object_get(to->values, setting->key);
        bool is_overruled = force && wanted && !json_equal(wanted, json_object_get(from->values, setting->key));
        if (holds(from, setting) || is_overruled)
            git_config_skip(&now->text, setting, &at, merged);
        else
            json_object_set_new_nocheck(touched, setting->key, json_true());
    }
    buffer_append(merged, buffer_text(&now->text) + at, now->text.length - at);
}

static void put_in_new(const RepoScan *scan, const RepoPath *path, const Versions *versions, const json_t *touched,
                       Buffer *merged) {
    const Settings *to = &versions->of[SIDE_TO];
    bool is_first = true;
    for (const GitSetting *setting = to->config.items; setting < to->config.items + to->config.count; setting++) {
        if (holds(&versions->of[SIDE_FROM], setting) || holds(&versions->of[SIDE_NOW], setting))
            continue;
        if (is_of_format(versions, setting->key))
            continue;
        if (json_object_get(touched, setting->key)) {
            repo_scan_conflict(scan, path->folder->path, "the setting %s changed since", setting->key);
            continue;
        }
        // Two line breaks, since the last line may lack its own and end with a backslash, which swallows one.
        if (is_first)
            buffer_append_text(merged, text_ends_with(buffer_text(merged), "\n") ? "\n" : "\n\n");
        is_first = false;
        git_config_append(merged, setting->key, setting->value);
    }
}

static bool changes_format(const Versions *versions) {
    for (Side side = SIDE_TO; side <= SIDE_NOW; side++) {
        const GitConfig *config = &versions->of[side].config;
        const Settings *other = &versions->of[side == SIDE_TO ? SIDE_NOW : SIDE_TO];
        for (const GitSetting *setting = config->items; setting < config->items + config->count; setting++)
            if (is_of_format(versions, setting->key) && !holds(other, setting))
                return true;
    }
    return false;
}

static bool settle_as(ObjectStore *store, RepoPath *path, const Buffer *text, Error *error) {
    Entry file = {.kind = ENTRY_FILE, .mode = path->of[SIDE_NOW].mode, .size = text->length, .links = 1};
    if (path->of[SIDE_TO].kind && path->of[SIDE_FROM].mode == file.mode)
        file.mode = path->of[SIDE_TO].mode;
    if (!objects_put(store, NULL, text->data, text->length, &file.hash, error))
        return false;
    repo_path_settle(path, &file);
    return true;
}

bool repo_config_settle(const RepoScan *scan, RepoPath *path, bool keeps_format, Error *error) {
    AUTO(versions_free) Versions versions = {.keeps_format = keeps_format};
    if (!path->of[SIDE_NOW].kind || !read_versions(scan->store, path, &versions))
        return true;
    if (!repo_path_is_touched(path) && !changes_format(&versions))
        return true;
    AUTO_BUFFER Buffer merged = {0};
    AUTO_JSON *touched = json_object();
    take_out_old(&versions, scan->request->force, touched, &merged);
    put_in_new(scan, path, &versions, touched, &merged);
    return settle_as(scan->store, path, &merged, error);
}

// The guard, or the check before an apply, has looked at the folder. A clone that stays must keep its origin.
static bool allows_any_remote(const char *folder, void *context) {
    return true;
}

bool repo_config_disarm(const RepoScan *scan, RepoPath *path, Error *error) {
    AUTO(versions_free) Versions versions = {.keeps_format = true};
    if (!path->of[SIDE_NOW].kind || !read_versions(scan->store, path, &versions))
        return true;
    AUTO(settings_free) Settings unsafe = {0};
    GitConfigPlace place = {.path = path->path, .allows_remote = allows_any_remote};
    if (!git_config_judge_at(&place, &(Buffer){0}, &versions.of[SIDE_FROM].text, &unsafe.config, &unsafe.text))
        return true;
    index_values(&unsafe);
    const Settings *now = &versions.of[SIDE_NOW];
    AUTO_BUFFER Buffer mended = {0};
    size_t at = 0;
    for (const GitSetting *setting = now->config.items; setting < now->config.items + now->config.count; setting++)
        if (holds(&unsafe, setting) && !is_of_format(&versions, setting->key) && strcmp(setting->key, "core.bare") != 0)
            git_config_skip(&now->text, setting, &at, &mended);
    buffer_append(&mended, buffer_text(&now->text) + at, now->text.length - at);
    return settle_as(scan->store, path, &mended, error);
}
