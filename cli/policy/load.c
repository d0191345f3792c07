#include "cli/policy/load.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/preset.h"
#include "cli/secrets/value_file.h"
#include "cli/ui/output.h"
#include "lib/base/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/carry.h"
#include "lib/policy/ceiling.h"
#include "lib/policy/keys.h"

enum {
    MAX_NAMED_FILES = 32,
    MAX_FILES = MAX_NAMED_FILES + 2, // with the caller's own and the project's
    MAX_PRESETS = 100,
};

// Presets come before the files that name them, so every file is read before any is added.
typedef struct {
    const PolicyRequest *request;
    LoadedPolicy *loaded;
    PolicyFile files[MAX_FILES];
    LayerKind kinds[MAX_FILES];
    size_t count;
    StringList presets; // added, or being added
} Loader;

static void loader_free(Loader *loader) {
    for (size_t i = 0; i < loader->count; i++)
        policy_file_free(&loader->files[i]);
    list_free(&loader->presets);
}

static bool read_file(Loader *loader, const char *path, LayerKind kind, Error *error) {
    if (loader->count == MAX_FILES)
        return error_set(error, "--policy may be given at most %d times", MAX_NAMED_FILES);
    PolicyFile *file = &loader->files[loader->count];
    if (!policy_file_read(path, loader->request->project, file, error)) {
        policy_file_free(file);
        // Only a file that --policy names has to exist.
        bool is_missing = error->code == ENOENT || error->code == ENOTDIR;
        return is_missing && kind != LAYER_FILE;
    }
    loader->kinds[loader->count++] = kind;
    return true;
}

static bool read_files(Loader *loader, Error *error) {
    const PolicyRequest *request = loader->request;
    AUTO_FREE char *own = string_format("%s/policy.json", caller_config_path());
    if (!read_file(loader, own, LAYER_USER, error))
        return false;
    if (request->project) {
        AUTO_FREE char *projects = string_format("%s/" PROJECT_POLICY_NAME, request->project);
        if (!read_file(loader, projects, LAYER_PROJECT, error))
            return false;
    }
    AUTO_LIST StringList named = {0};
    if (request->arguments)
        arguments_values(request->arguments, "policy", &named);
    for (size_t i = 0; i < named.count; i++)
        if (!read_file(loader, named.items[i], LAYER_FILE, error))
            return false;
    return true;
}

static void warn_of_untrusted(Loader *loader, const PolicyFile *file, LayerKind kind, const StringList *ignored) {
    AUTO_FREE char *keys = list_join(ignored, ", ");
    AUTO_FREE char *word = text_quote_word(file->source.name);
    const char *state = file->trust == TRUST_OUTDATED ? "has changed since you trusted it" : "is not trusted";
    list_adopt(&loader->loaded->warnings,
               string_format("%s %s, so %s %s ignored; to review it, run: sandvault policy trust%s%s",
                             file->source.name, state, keys, ignored->count == 1 ? "is" : "are",
                             kind == LAYER_PROJECT ? "" : " ", kind == LAYER_PROJECT ? "" : word));
}

static bool add_file(Loader *loader, const PolicyFile *file, LayerKind kind, Error *error) {
    LoadedPolicy *loaded = loader->loaded;
    bool trusted = policy_file_is_trusted(file);
    AUTO_LIST StringList ignored = {0};
    Layer layer = {trusted ? kind : LAYER_UNTRUSTED, file->source.name};
    if (!source_apply(&file->source, &loaded->policy, layer, &ignored, error))
        return false;
    bool is_on_disk = layer.name[0] == '/';
    if (is_on_disk)
        list_add(&loaded->files, layer.name);
    if (!trusted)
        list_add(&loaded->untrusted, layer.name);
    if (ignored.count)
        warn_of_untrusted(loader, file, kind, &ignored);
    return true;
}

static bool add_preset(Loader *loader, const char *name, Error *error);

// What is wrong with the list's shape is reported when the file itself is added.
static bool add_presets_of(Loader *loader, const PolicyFile *file, Error *error) {
    const json_t *names = policy_file_is_trusted(file) ? json_object_get(file->source.document, "extends") : NULL;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && !add_preset(loader, name, error)) {
            error_wrap(error, "extends[%zu]", i);
            return source_locate(&file->source, error);
        }
    }
    return true;
}

static bool add_preset(Loader *loader, const char *name, Error *error) {
    if (list_contains(&loader->presets, name) || strcmp(name, SOURCE_BASE) == 0)
        return true;
    if (loader->presets.count == MAX_PRESETS)
        return error_set(error, "a policy may have at most %d presets", MAX_PRESETS);
    list_add(&loader->presets, name);
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!preset_read(name, loader->request->project, &file, error))
        return false;
    if (!add_presets_of(loader, &file, error))
        return false;
    return add_file(loader, &file, LAYER_PRESET, error);
}

static bool add_presets(Loader *loader, Error *error) {
    const PolicyRequest *request = loader->request;
    if (request->preset && !add_preset(loader, request->preset, error))
        return false;
    for (size_t i = 0; i < loader->count; i++)
        if (!add_presets_of(loader, &loader->files[i], error))
            return false;
    AUTO_LIST StringList named = {0};
    if (request->arguments)
        arguments_values(request->arguments, "preset", &named);
    for (size_t i = 0; i < named.count; i++)
        if (!add_preset(loader, named.items[i], error))
            return error_wrap(error, "--preset");
    return true;
}

static bool add_layers(Loader *loader, Error *error) {
    Policy *policy = &loader->loaded->policy;
    if (!policy_add_base(policy, error))
        return false;
    if (!add_preset(loader, CARRY_PRESET, error))
        return false;
    if (!add_presets(loader, error))
        return false;
    for (size_t i = 0; i < loader->count; i++)
        if (!add_file(loader, &loader->files[i], loader->kinds[i], error))
            return false;
    if (!loader->request->arguments)
        return true;
    return policy_add_flags(policy, loader->request->arguments, error);
}

static bool goes_over_plain_http(const Secret *secret) {
    if (!secret->url.present)
        return false;
    BaseUrl url;
    if (!base_url_parse(secret->url.text, &url, &(Error){0}))
        return false;
    return base_url_is_exposed(&url);
}

static void warn_of_plain_http(LoadedPolicy *loaded) {
    if (loaded->policy.network.offline.number)
        return;
    for (size_t i = 0; i < loaded->policy.secrets.count; i++) {
        const Secret *secret = &loaded->policy.secrets.items[i];
        bool is_used = layer_is_explicit(secret->layer) || getenv(secret->name);
        if (is_used && goes_over_plain_http(secret))
            list_adopt(&loaded->warnings,
                       string_format("%s goes to %s over plain http, where the network can read it; use https",
                                     secret->name, secret->url.text));
    }
}

static void warn_of_nesting_as_root(LoadedPolicy *loaded) {
    const Setting *nesting = &loaded->policy.nesting;
    if (nesting->number && nesting->layer.kind > LAYER_PRESET && getuid() == 0)
        list_adopt(&loaded->warnings,
                   string_format("nesting (%s) is always off for root; start the session as another user",
                                 nesting->layer.name));
}

static void warn_of_writable_files(LoadedPolicy *loaded, const char *project) {
    const RuleList *shares = &loaded->policy.files.write;
    for (size_t i = 0; i < loaded->files.count; i++) {
        const char *file = loaded->files.items[i];
        // A file in the project has always needed trust, which any change ends. Any other will from now on.
        if (project && path_below(file, project))
            continue;
        for (size_t share = 0; share < shares->count; share++)
            if (path_below(file, shares->items[share].text))
                list_adopt(&loaded->warnings,
                           string_format("the agent can rewrite the policy %s, since %s is shared for writing; move it",
                                         file, shares->items[share].text));
    }
}

// If the caller's environment points an agent at another base URL, their key is meant for that URL. So it replaces the
// url that the agent's preset gives the secret.
static bool take_base_urls(Policy *policy, Error *error) {
    if (policy->agent.count == 0)
        return true;
    for (size_t i = 0; i < policy->secrets.count; i++) {
        Secret *secret = &policy->secrets.items[i];
        bool has_presets_url = secret->url.present && secret->url.layer.kind == LAYER_PRESET;
        if (!has_presets_url || !secret->url_env.present)
            continue;
        const char *url = getenv(secret->url_env.text);
        if (!url || !url[0])
            continue;
        if (!key_check_url(url, NULL, error))
            return error_wrap(error, "%s in your environment", secret->url_env.text);
        free(secret->url.text);
        secret->url.text = string_copy(url);
    }
    return true;
}

// The steps that follow once every layer has been added.
static bool finish(const char *project, LoadedPolicy *loaded, Error *error) {
    if (!take_base_urls(&loaded->policy, error))
        return false;
    if (!policy_resolve_shares(&loaded->policy, project, &loaded->warnings, error))
        return false;
    // A sandbox cannot read the ceiling.
    if (!caller_is_inside() && !ceiling_read(LAYOUT_CEILING, NULL, &loaded->ceiling, error))
        return false;
    if (!value_files_redact(&loaded->policy, project, error))
        return false;
    // In a sandbox the settings hold only placeholders.
    if (!caller_is_inside())
        registries_load(&loaded->registries, &loaded->policy);
    warn_of_plain_http(loaded);
    warn_of_nesting_as_root(loaded);
    warn_of_writable_files(loaded, project);
    loaded->above_ceiling = !ceiling_apply(&loaded->ceiling, &loaded->policy, error);
    return !loaded->above_ceiling;
}

bool policy_load(const PolicyRequest *request, LoadedPolicy *loaded, Error *error) {
    AUTO(loader_free) Loader loader = {.request = request, .loaded = loaded};
    if (!read_files(&loader, error))
        return false;
    if (!add_layers(&loader, error))
        return false;
    return finish(request->project, loaded, error);
}

bool policy_load_alone(const PolicyFile *file, const char *project, LoadedPolicy *loaded, Error *error) {
    AUTO(loader_free) Loader loader = {.request = &(PolicyRequest){.project = project}, .loaded = loaded};
    PolicyFile trusted = *file;
    trusted.trust = TRUST_GIVEN;
    if (!policy_add_base(&loaded->policy, error))
        return false;
    if (!add_presets_of(&loader, &trusted, error))
        return false;
    if (!add_file(&loader, &trusted, LAYER_PROJECT, error))
        return false;
    return finish(project, loaded, error);
}

void policy_warn(const LoadedPolicy *loaded) {
    for (size_t i = 0; i < loaded->warnings.count; i++)
        output_notice("%s", loaded->warnings.items[i]);
}

void loaded_policy_free(LoadedPolicy *loaded) {
    policy_free(&loaded->policy);
    policy_free(&loaded->ceiling);
    list_free(&loaded->files);
    list_free(&loaded->untrusted);
    list_free(&loaded->warnings);
    registries_free(&loaded->registries);
}
