// The tokens in an .npmrc, which npm, pnpm, Yarn 1 and Bun read. Each is filed under its registry's URL less the
// scheme, as in //npm.example.com/path/:_authToken.
#include <stdlib.h>
#include <string.h>

#include "cli/carry/carry.h"
#include "cli/secrets/registries.h"
#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/wildcard.h"
#include "lib/policy/request.h"
#include "lib/proto/gateway_protocol.h"

#define PUBLIC_HOST "registry.npmjs.org"

enum { MAX_SETTINGS = 1000, MAX_VALUE_BYTES = 64 << 10 };

// GitHub and GitLab keep a package's files outside the path of the registry that lists it.
static const char *const download_paths[] = {"/download", "/api/v4/projects/*/packages/npm"};
// A project's own .npmrc often names such a variable too. Others, such as GITHUB_TOKEN, mean more to other programs.
static const char *const npms_own_variables[] = {"*NPM*", "NODE_AUTH_TOKEN"};

typedef struct {
    Registries *registries;
    const char *path;
    json_t *settings; // as they are written
    StringList urls;  // of the registries that they name
} Npmrc;

static void npmrc_free(Npmrc *npmrc) {
    json_decref(npmrc->settings);
    list_free(&npmrc->urls);
}

static char *without_quotes(const char *value) {
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0])
        return string_format("%.*s", (int)length - 2, value + 1);
    return string_copy(value);
}

// Gives each ${NAME} its value. NULL if that leaves nothing, or a variable is not set and has no "?" after its name.
static char *expand(const char *written) {
    AUTO_FREE char *text = without_quotes(written);
    AUTO_BUFFER Buffer expanded = {0};
    for (const char *at = text; *at && expanded.length <= MAX_VALUE_BYTES;) {
        const char *end = text_starts_with(at, "${") ? strchr(at, '}') : NULL;
        if (!end) {
            buffer_append(&expanded, at++, 1);
            continue;
        }
        const char *start = at + strlen("${");
        AUTO_FREE char *name = string_format("%.*s", (int)strcspn(start, "?}"), start);
        const char *value = getenv(name);
        if (!value && end[-1] != '?')
            return NULL;
        buffer_append_text(&expanded, value ? value : "");
        at = end + 1;
    }
    return expanded.length > 0 ? string_copy(buffer_text(&expanded)) : NULL;
}

// `scope` is "//HOST/PATH/:", or "" for the old form that names no registry.
static const char *get_written(const Npmrc *npmrc, const char *scope, const char *name) {
    AUTO_FREE char *key = string_format("%s%s", scope, name);
    return json_text_at(npmrc->settings, key);
}

static char *find_login(const Npmrc *npmrc, const char *scope) {
    AUTO_FREE char *pair = expand(get_written(npmrc, scope, "_auth"));
    AUTO_FREE char *decoded = pair ? base64_decode(pair) : NULL;
    if (decoded && strchr(decoded, ':'))
        return TAKE(decoded);
    AUTO_FREE char *user = expand(get_written(npmrc, scope, "username"));
    AUTO_FREE char *encoded = expand(get_written(npmrc, scope, "_password"));
    AUTO_FREE char *password = encoded ? base64_decode(encoded) : NULL;
    return user && password ? string_format("%s:%s", user, password) : NULL;
}

static void allow_registry(Registry *registry, const char *path) {
    registry_allow_reading(registry, path);
    for (const char *const *audit = request_npm_audit_paths; *audit; audit++)
        list_adopt(&registry->allow, string_format("POST %s%s", path, *audit));
}

// A token may be filed under a whole host, such as a code host's, where it opens much more than packages. Then only the
// registries that the settings name there are allowed.
static void allow_requests(const Npmrc *npmrc, Registry *registry, const BaseUrl *scope) {
    for (size_t i = 0; i < npmrc->urls.count; i++) {
        BaseUrl url;
        if (base_url_parse(npmrc->urls.items[i], &url, &(Error){0}) && base_url_within(&url, scope))
            allow_registry(registry, url.path);
    }
    if (registry->allow.count == 0)
        allow_registry(registry, scope->path);
    AUTO_FREE char *whole = string_format("GET %s/*", scope->path);
    if (list_contains(&registry->allow, whole))
        return;
    for (size_t i = 0; i < COUNT_OF(download_paths); i++)
        if (text_starts_with(download_paths[i], scope->path))
            registry_allow_reading(registry, download_paths[i]);
}

// Most tokens for the public registry are there to publish with, and installs do not need them.
static bool has_scope_at_public_registry(const Npmrc *npmrc) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(npmrc->settings, key, value) {
        if (key[0] == '@' && strstr(json_string_value(value), "//" PUBLIC_HOST))
            return true;
    }
    return false;
}

static void write_lines(Npmrc *npmrc, const Registry *registry, bool is_login) {
    Buffer *lines = &npmrc->registries->npmrc;
    const char *scope = strstr(registry->url, "//");
    if (is_login) {
        // The gateway puts the real user in place of this one.
        AUTO_FREE char *pair = string_format(GATEWAY_GIT_USER ":%s", registry->placeholder);
        AUTO_FREE char *encoded = base64_encode(pair);
        text_append(lines, "%s/:_auth=\"%s\"\n", scope, encoded);
    } else {
        text_append(lines, "%s/:_authToken=%s\n", scope, registry->placeholder);
    }
    // Yarn 1 sends a token for a package with no scope only if it is told to.
    AUTO_FREE char *always = string_format("%s/:always-auth", scope);
    if (strcmp(json_text_at(npmrc->settings, always), "true") == 0)
        text_append(lines, "%s=true\n", always);
}

static Registry *add_token(Npmrc *npmrc, const char *url, const char *value, bool is_login) {
    BaseUrl scope;
    if (!base_url_parse(url, &scope, &(Error){0}))
        return NULL;
    bool is_public = strcmp(scope.host, PUBLIC_HOST) == 0 || strcmp(scope.host, "registry.yarnpkg.com") == 0;
    if (is_public && !has_scope_at_public_registry(npmrc))
        return NULL;
    RegistryToken token = {.kind = "NPM", .url = url, .value = value, .source = npmrc->path};
    Registry *registry = registries_add(npmrc->registries, &token);
    if (!registry)
        return NULL;
    registry->is_public = is_public;
    allow_requests(npmrc, registry, &scope);
    write_lines(npmrc, registry, is_login);
    return registry;
}

static void pass_variable(Registry *registry, const char *written) {
    AUTO_FREE char *reference = without_quotes(written);
    if (!text_starts_with(reference, "${") || strchr(reference, '}') != reference + strlen(reference) - 1)
        return;
    const char *start = reference + strlen("${");
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(start, "?}"), start);
    if (wildcard_any_matches(npms_own_variables, COUNT_OF(npms_own_variables), name, 0))
        variables_set(&registry->variables, name, registry->placeholder);
}

// As npm does, it prefers a token to a login.
static void add_scope(Npmrc *npmrc, const char *scope, const char *url) {
    const char *written = get_written(npmrc, scope, "_authToken");
    AUTO_FREE char *token = expand(written);
    AUTO_FREE char *login = token ? NULL : find_login(npmrc, scope);
    if (login)
        add_token(npmrc, url, login, true);
    Registry *registry = token ? add_token(npmrc, url, token, false) : NULL;
    if (registry)
        pass_variable(registry, written);
}

// `place` is "//HOST/PATH". It is reached by https, unless a registry there is named with http.
static char *add_scheme(const Npmrc *npmrc, const char *place) {
    AUTO_FREE char *plain = string_format("http:%s", place);
    for (size_t i = 0; i < npmrc->urls.count; i++)
        if (text_starts_with(npmrc->urls.items[i], plain))
            return TAKE(plain);
    return string_format("https:%s", place);
}

static void add_scope_of_key(Npmrc *npmrc, const char *key) {
    const char *colon = strrchr(key, ':');
    if (!text_starts_with(key, "//") || !colon || colon[1] != '_')
        return;
    AUTO_FREE char *scope = string_format("%.*s", (int)(colon + 1 - key), key);
    AUTO_FREE char *written = string_format("%.*s", (int)(colon - key) - (colon[-1] == '/'), key);
    AUTO_FREE char *place = expand(written);
    AUTO_FREE char *url = place ? add_scheme(npmrc, place) : NULL;
    if (url)
        add_scope(npmrc, scope, url);
}

// NULL unless the setting names a registry. `login` gets any that its URL holds.
static char *read_registry(const char *key, const json_t *value, char **login) {
    if (strcmp(key, "registry") != 0 && !(key[0] == '@' && text_ends_with(key, ":registry")))
        return NULL;
    AUTO_FREE char *url = expand(json_string_value(value));
    return url ? registry_split_url(url, login) : NULL;
}

static void list_registries(Npmrc *npmrc) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(npmrc->settings, key, value) {
        AUTO_FREE char *login = NULL;
        AUTO_FREE char *url = read_registry(key, value, &login);
        if (url)
            list_add_unique(&npmrc->urls, url);
    }
}

// The older forms: a login in a registry's URL, and a token with no URL, which is for the default registry.
static void add_unscoped_tokens(Npmrc *npmrc) {
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(npmrc->settings, key, value) {
        AUTO_FREE char *login = NULL;
        AUTO_FREE char *url = read_registry(key, value, &login);
        if (login)
            add_token(npmrc, url, login, true);
        if (url && key[0] != '@')
            add_scope(npmrc, "", url);
    }
}

void registry_parse_npmrc(Registries *registries, const RegistryFile *file) {
    AUTO(npmrc_free) Npmrc npmrc = {registries, file->path, lines_parse(CARRY_LINES, buffer_text(&file->text))};
    if (json_object_size(npmrc.settings) > MAX_SETTINGS) {
        list_adopt(&registries->warnings, string_format("no token in %s is brokered, since it has over %d settings",
                                                        file->path, MAX_SETTINGS));
        return;
    }
    AUTO_FREE char *authority = expand(json_text_at(npmrc.settings, "cafile"));
    if (authority && registries_add_authority(registries, file, authority))
        registries->has_npm_authority = true;
    list_registries(&npmrc);
    const char *key = NULL;
    const json_t *value = NULL;
    json_object_foreach(npmrc.settings, key, value) {
        add_scope_of_key(&npmrc, key);
    }
    add_unscoped_tokens(&npmrc);
}

void registry_read_npm(Registries *registries, const json_t *entry) {
    registry_parse_files(registries, entry, registry_parse_npmrc);
}
