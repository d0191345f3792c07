// The tokens for cargo's alternative registries. That of crates.io is only for publishing, and is never brokered.
// Inside, cargo finds each placeholder in a variable.
#include <stdlib.h>
#include <string.h>

#include "cli/carry/carry.h"
#include "cli/secrets/registries.h"
#include "lib/base/text.h"

#define VARIABLE_PREFIX "CARGO_REGISTRIES_"
#define SPARSE_PREFIX "sparse+"

extern char **environ;

// One of cargo's files, with its registries filed as in the names of variables: MY_CORP for my-corp.
typedef struct {
    const char *path;
    json_t *settings, *registries;
} CargoFile;

static void cargo_file_free(CargoFile *file) {
    json_decref(file->settings);
    json_decref(file->registries);
}

static CargoFile cargo_file_parse(const RegistryFile *file) {
    CargoFile parsed = {file->path, toml_parse(buffer_text(&file->text), &(Error){0}), json_object()};
    const char *name = NULL;
    json_t *registry = NULL;
    json_object_foreach(json_object_get(parsed.settings, "registries"), name, registry) {
        AUTO_FREE char *key = registry_spell_variable(name);
        json_object_set(parsed.registries, key, registry);
    }
    return parsed;
}

static char *name_variable(const char *registry, const char *suffix) {
    return string_format(VARIABLE_PREFIX "%s_%s", registry, suffix);
}

static const char *get_variable(const char *registry, const char *suffix) {
    AUTO_FREE char *name = name_variable(registry, suffix);
    const char *value = getenv(name);
    return value ? value : "";
}

// Leaves both alone if there is a value already.
static void fall_back_on_file(const CargoFile *file, const char *registry, const char *key, const char **value,
                              const char **source) {
    const char *in_file = json_text_at(json_object_get(file->registries, registry), key);
    if ((*value)[0] || !in_file[0])
        return;
    *value = in_file;
    *source = file->path;
}

static void set_variable(Registry *registry, const char *name, const char *suffix, const char *value) {
    AUTO_FREE char *variable = name_variable(name, suffix);
    variables_set(&registry->variables, variable, value);
}

static void add_registry(Registries *registries, const char *name, const CargoFile *config,
                         const CargoFile *credentials) {
    RegistryToken token = {.kind = "CARGO", .value = get_variable(name, "TOKEN")};
    fall_back_on_file(credentials, name, "token", &token.value, &token.source);
    fall_back_on_file(config, name, "token", &token.value, &token.source);
    const char *index = get_variable(name, "INDEX");
    fall_back_on_file(config, name, "index", &index, &token.url_source);
    // An index in a git repository is fetched with git's credentials, and not with the token.
    if (!token.value[0] || !text_starts_with(index, SPARSE_PREFIX))
        return;
    AUTO_FREE char *login = NULL;
    AUTO_FREE char *url = registry_split_url(index + strlen(SPARSE_PREFIX), &login);
    BaseUrl place;
    if (!base_url_parse(url, &place, &(Error){0}) || strcmp(place.host, "index.crates.io") == 0)
        return;
    // The crates lie beside a folder of that name.
    if (text_ends_with(place.path, "/index")) {
        *strrchr(place.path, '/') = '\0';
        *strrchr(url, '/') = '\0';
    }
    token.url = url;
    Registry *registry = registries_add(registries, &token);
    if (!registry)
        return;
    registry_allow_reading(registry, place.path);
    set_variable(registry, name, "TOKEN", registry->placeholder);
    // Cargo sends no token to a registry that demands one unless a provider is named.
    set_variable(registry, name, "CREDENTIAL_PROVIDER", "cargo:token");
}

static void list_names_in_variables(StringList *names) {
    for (char *const *variable = environ; *variable; variable++) {
        if (!text_starts_with(*variable, VARIABLE_PREFIX))
            continue;
        const char *name = *variable + strlen(VARIABLE_PREFIX);
        const char *suffix = strstr(name, "_INDEX=");
        if (suffix && !memchr(name, '=', (size_t)(suffix - name)))
            list_adopt(names, string_format("%.*s", (int)(suffix - name), name));
    }
}

void registry_parse_cargo(Registries *registries, const RegistryFile *config_text,
                          const RegistryFile *credentials_text) {
    AUTO(cargo_file_free) CargoFile config = cargo_file_parse(config_text);
    AUTO(cargo_file_free) CargoFile credentials = cargo_file_parse(credentials_text);
    const char *authority = json_text_at(json_object_get(config.settings, "http"), "cainfo");
    registries_add_authority(registries, config_text, authority);
    AUTO_LIST StringList names = {0};
    list_names_in_variables(&names);
    const char *name = NULL;
    const json_t *registry = NULL;
    json_object_foreach(config.registries, name, registry) {
        list_add(&names, name);
    }
    for (size_t i = 0; i < names.count; i++)
        add_registry(registries, names.items[i], &config, &credentials);
}

// Cargo prefers the older name, which has no suffix.
static void read_either(const json_t *entry, const char *older_path, RegistryFile *file) {
    if (registry_file_read(entry, older_path, file))
        return;
    registry_file_free(file);
    AUTO_FREE char *path = string_format("%s.toml", older_path);
    registry_file_read(entry, path, file);
}

void registry_read_cargo(Registries *registries, const json_t *entry) {
    AUTO(registry_file_free) RegistryFile config = {0};
    AUTO(registry_file_free) RegistryFile credentials = {0};
    read_either(entry, ".cargo/config", &config);
    read_either(entry, ".cargo/credentials", &credentials);
    registry_parse_cargo(registries, &config, &credentials);
}
