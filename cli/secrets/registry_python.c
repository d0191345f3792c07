// The logins for the indexes that pip's and uv's settings name. Each is in the index's URL, in uv's variables, or in
// ~/.netrc. Inside, both tools find the placeholder in a .netrc. The caller's other entries there are not for a
// registry.
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "cli/carry/carry.h"
#include "cli/secrets/netrc.h"
#include "cli/secrets/registries.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/proto/gateway_protocol.h"

#define WHITE_SPACE " \t\n"

enum { MAX_INDEXES = 100 };

typedef struct {
    const char *url;
    const char *name;   // uv's for it, or ""
    const char *source; // the file that names it, or NULL for a variable
} Index;

static const char *get_uv_variable(const char *index_name, const char *suffix) {
    AUTO_FREE char *spelt = registry_spell_variable(index_name);
    AUTO_FREE char *name = string_format("UV_INDEX_%s_%s", spelt, suffix);
    return getenv(name);
}

static char *find_login_in_variables(const char *index_name) {
    const char *user = get_uv_variable(index_name, "USERNAME");
    const char *password = get_uv_variable(index_name, "PASSWORD");
    return index_name[0] && password ? string_format("%s:%s", user ? user : "", password) : NULL;
}

static char *find_login_in_netrc(const char *host, RegistryFile *netrc) {
    const char *moved = getenv("NETRC");
    if (!registry_file_read(NULL, moved && moved[0] == '/' ? moved : ".netrc", netrc))
        return NULL;
    return netrc_find(buffer_text(&netrc->text), host);
}

// An index lists its packages under "simple", and keeps their files beside that.
static void cut_to_repository(char *url) {
    char *last = strrchr(url, '/');
    if (last && last > url && last[-1] != '/' && (strcmp(last, "/simple") == 0 || strcmp(last, "/+simple") == 0))
        *last = '\0';
}

// A .netrc has one entry for each host. So the indexes on a host share a placeholder, and the gateway goes by the URL.
static void write_netrc_entry(Registries *registries, Registry *registry, const char *host) {
    AUTO_FREE char *login = netrc_find(buffer_text(&registries->netrc), host);
    if (login) {
        free(registry->placeholder);
        registry->placeholder = string_copy(strchr(login, ':') + 1);
        return;
    }
    // The gateway puts the real user in place of this one.
    text_append(&registries->netrc, "machine %s login " GATEWAY_GIT_USER " password %s\n", host, registry->placeholder);
}

static void add_index(Registries *registries, const Index *index) {
    AUTO_FREE char *in_url = NULL;
    AUTO_FREE char *url = registry_split_url(index->url, &in_url);
    cut_to_repository(url);
    BaseUrl place;
    if (!base_url_parse(url, &place, &(Error){0}))
        return;
    RegistryToken token = {.kind = "PYTHON", .url = url, .source = index->source};
    AUTO_FREE char *login =
        in_url && !text_ends_with(in_url, ":") ? TAKE(in_url) : find_login_in_variables(index->name);
    AUTO(registry_file_free) RegistryFile netrc = {0};
    if (!login)
        login = find_login_in_netrc(place.host, &netrc);
    if (login && netrc.path) {
        token.source = netrc.path;
        token.url_source = index->source;
    }
    // A user with no password is a token.
    token.value = login ? login : in_url;
    Registry *registry = token.value ? registries_add(registries, &token) : NULL;
    if (!registry)
        return;
    registry->is_public = strcmp(place.host, "pypi.org") == 0 || text_ends_with(place.host, ".pypi.org");
    registry_allow_reading(registry, place.path);
    write_netrc_entry(registries, registry, place.host);
}

// `text` has URLs with blanks between them. In uv's variables each may be NAME=URL.
static void add_indexes(Registries *registries, const char *text, const char *source) {
    AUTO_FREE char *copy = string_copy(text ? text : "");
    char *rest = copy;
    for (int count = 0; rest && count < MAX_INDEXES; count++) {
        rest += strspn(rest, WHITE_SPACE);
        char *word = strsep(&rest, WHITE_SPACE);
        char *sign = word + strcspn(word, "=:");
        bool is_named = *sign == '=';
        if (is_named)
            *sign = '\0';
        add_index(registries, &(Index){is_named ? sign + 1 : word, is_named ? word : "", source});
    }
}

void registry_parse_pip(Registries *registries, const RegistryFile *file) {
    static const char *const keys[] = {"*.index[-_]url", "*.extra[-_]index[-_]url"};
    AUTO_JSON *settings = lines_parse(CARRY_INI, buffer_text(&file->text));
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(settings, key, value) {
        if (wildcard_any_matches(keys, COUNT_OF(keys), key, FNM_CASEFOLD))
            add_indexes(registries, json_string_value(value), file->path);
        else if (text_ends_with(key, ".cert"))
            registries_add_authority(registries, file, json_string_value(value));
    }
}

static void add_uv_table(Registries *registries, const json_t *table, const char *source) {
    const json_t *indexes = json_object_get(table, "index");
    for (size_t i = 0; i < json_array_size(indexes) && i < MAX_INDEXES; i++) {
        const json_t *index = json_array_get(indexes, i);
        add_index(registries, &(Index){json_text_at(index, "url"), json_text_at(index, "name"), source});
    }
    add_indexes(registries, json_text_at(table, "index-url"), source);
    const json_t *extra = json_object_get(table, "extra-index-url");
    for (size_t i = 0; i < json_array_size(extra) && i < MAX_INDEXES; i++)
        add_indexes(registries, json_string_value(json_array_get(extra, i)), source);
}

void registry_parse_uv(Registries *registries, const RegistryFile *file) {
    AUTO_JSON *settings = toml_parse(buffer_text(&file->text), &(Error){0});
    add_uv_table(registries, settings, file->path);
    add_uv_table(registries, json_object_get(settings, "pip"), file->path);
}

// Variables come before files, as they do for the tools.
void registry_read_pip(Registries *registries, const json_t *entry) {
    add_indexes(registries, getenv("PIP_INDEX_URL"), NULL);
    add_indexes(registries, getenv("PIP_EXTRA_INDEX_URL"), NULL);
    registry_parse_files(registries, entry, registry_parse_pip);
}

void registry_read_uv(Registries *registries, const json_t *entry) {
    static const char *const variables[] = {"UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        add_indexes(registries, getenv(variables[i]), NULL);
    registry_parse_files(registries, entry, registry_parse_uv);
}
