#include "cli/secrets/registries.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/carry/carry.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/redact/values.h"
#include "lib/base/percent.h"
#include "lib/base/text.h"
#include "lib/policy/keys.h"
#include "lib/policy/network.h"
#include "lib/policy/request.h"
#include "lib/proto/gateway_protocol.h"

enum { MAX_REGISTRIES = 24, MAX_FILE_BYTES = 1 << 20 };

static const struct {
    const char *name; // of its entry in "carry"
    RegistryReader *read;
} readers[] = {
    {"npm", registry_read_npm},
    {"pip", registry_read_pip},
    {"uv", registry_read_uv},
    {"cargo", registry_read_cargo},
};

// A file that cannot be read is reported when it is carried.
bool registry_file_read(const json_t *entry, const char *path, RegistryFile *file) {
    file->path = path[0] == '/' ? string_copy(path) : carry_locate(entry, path);
    if (access(file->path, F_OK) != 0)
        return false;
    AUTO_BUFFER Buffer text = {0};
    if (!agent_paths_read_text(file->path, MAX_FILE_BYTES, &text, &(Error){0}))
        return false;
    buffer_append_text(&file->text, buffer_text(&text));
    return true;
}

void registry_file_free(RegistryFile *file) {
    free(file->path);
    buffer_free(&file->text);
    *file = (RegistryFile){0};
}

void registry_parse_files(Registries *registries, const json_t *entry, RegistryParser *parse) {
    AUTO_LIST StringList paths = {0};
    carry_list_paths(entry, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO(registry_file_free) RegistryFile file = {0};
        if (registry_file_read(entry, paths.items[i], &file))
            parse(registries, &file);
    }
}

char *registry_split_url(const char *url, char **login) {
    const char *slashes = strstr(url, "://");
    const char *authority = slashes ? slashes + strlen("://") : url;
    const char *host = authority;
    for (const char *at = authority; *at && *at != '/'; at++)
        if (*at == '@')
            host = at + 1;
    *login = NULL;
    if (host > authority + 1) {
        AUTO_FREE char *escaped = string_format("%.*s", (int)(host - 1 - authority), authority);
        AUTO_FREE char *user = percent_decode_leniently(escaped);
        *login = string_format("%s%s", user, strchr(user, ':') ? "" : ":");
    }
    size_t length = strlen(host);
    while (length > 0 && host[length - 1] == '/')
        length--;
    return string_format("%.*s%.*s", (int)(authority - url), url, (int)length, host);
}

static bool has_name(const Registries *registries, const char *name) {
    for (size_t i = 0; i < registries->count; i++)
        if (strcmp(registries->items[i].name, name) == 0)
            return true;
    return false;
}

char *registry_spell_variable(const char *text) {
    char *name = string_copy(text);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return name;
}

static char *make_name(const Registries *registries, const char *kind, const char *host) {
    AUTO_FREE char *spelt = registry_spell_variable(host);
    AUTO_FREE char *stem = string_format(SECRET_REGISTRY_PREFIX "%s_%s", kind, spelt);
    char *name = string_copy(stem);
    for (int number = 2; has_name(registries, name); number++) {
        free(name);
        name = string_format("%s_%d", stem, number);
    }
    return name;
}

// An agent that could write one of these could have any variable of the caller's sent to a host of its choice.
static bool check_source(const char *path, Error *error) {
    Error why;
    if (path && agent_could_write(path, &why))
        return error_set(error, "an agent could have written %s: %s", path, why.message);
    return true;
}

static bool check_token(const Registries *registries, const RegistryToken *token, const BaseUrl *url, Error *error) {
    if (!url->tls)
        return error_set(error, "plain http would show it to the network; use https");
    // The URL goes inside, and into the audit log.
    AUTO_FREE char *clean_url = value_clean(token->url);
    if (strcmp(clean_url, token->url) != 0)
        return error_set(error, "the registry's URL seems to hold a key itself");
    if (registries->count == MAX_REGISTRIES)
        return error_set(error, "you have over %d registries with a token", MAX_REGISTRIES);
    if (!secret_check_value(token->value, error))
        return false;
    if (!check_source(token->source, error))
        return false;
    return check_source(token->url_source, error);
}

static bool has_url(const Registries *registries, const RegistryToken *token) {
    AUTO_FREE char *prefix = string_format(SECRET_REGISTRY_PREFIX "%s_", token->kind);
    for (size_t i = 0; i < registries->count; i++)
        if (text_starts_with(registries->items[i].name, prefix) && strcmp(registries->items[i].url, token->url) == 0)
            return true;
    return false;
}

Registry *registries_add(Registries *registries, const RegistryToken *token) {
    BaseUrl url;
    // A session has a loopback of its own, and the gateway is not on the way there.
    if (!base_url_parse(token->url, &url, &(Error){0}) || host_is_localhost(url.host) || has_url(registries, token))
        return NULL;
    Error why;
    if (!check_token(registries, token, &url, &why)) {
        AUTO_FREE char *warning = string_format("your token for %s is not brokered: %s", url.host, why.message);
        if (registries->warnings.count < MAX_REGISTRIES)
            list_add_unique(&registries->warnings, warning);
        return NULL;
    }
    char *name = make_name(registries, token->kind, url.host);
    registries->items = memory_resize(registries->items, registries->count + 1, sizeof *registries->items);
    registries->items[registries->count] = (Registry){
        .name = name,
        .placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, "", name),
        .url = string_copy(token->url),
        .value = string_copy(token->value),
        .source = token->source ? string_copy(token->source) : NULL,
    };
    return &registries->items[registries->count++];
}

bool registries_add_authority(Registries *registries, const RegistryFile *file, const char *path) {
    bool is_absolute = path[0] == '/' || text_starts_with(path, "~/");
    if (!is_absolute || !check_source(file->path, &(Error){0}))
        return false;
    AUTO_FREE char *absolute = caller_make_absolute(path);
    list_add_unique(&registries->authorities, absolute);
    return true;
}

void registry_allow_reading(Registry *registry, const char *path) {
    static const char *const methods[] = {"GET", "HEAD"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        AUTO_FREE char *rule = string_format("%s %s/*", methods[i], path);
        list_add_unique(&registry->allow, rule);
    }
}

// A policy may add requests and budgets to the secret. One that says where it goes or comes from gets no token.
static bool is_defined_otherwise(const Secret *secret) {
    return secret->url.present || secret->hosts.count || secret->headers.count || secret->url_env.present ||
           secret->placeholder.present || secret->command.present || secret->file.present;
}

static bool is_denied(const Policy *policy, const Registry *registry) {
    BaseUrl url;
    if (!base_url_parse(registry->url, &url, &(Error){0}))
        return true;
    return policy_judge_host(policy, url.host, url.port).verdict == HOST_DENIED;
}

// It is a default, as a preset's secret is, so a ceiling that forbids it takes it away and does not stop the session.
static bool add_secret(Policy *policy, const Registry *registry, Error *error) {
    const Secret *named = policy_find_secret(policy, registry->name);
    if (named && is_defined_otherwise(named))
        return error_set(error, "%s defines secrets.%s, where it may set only \"allow\" and \"budget\"",
                         named->layer.name, registry->name);
    if (named && registry->is_public && (named->allow.count || named->repositories.count))
        return error_set(error, "a public registry's token is only ever for reading; remove secrets.%s from %s",
                         registry->name, named->layer.name);
    AUTO_JSON *secret = json_pack("{s:o, s:s, s:o}", "url", json_from_text(registry->url), "placeholder",
                                  registry->placeholder, "allow", json_from_list(&registry->allow));
    AUTO_FREE char *key = string_format("secrets.%s", registry->name);
    Layer layer = {LAYER_PRESET, registry->source ? registry->source : "your environment"};
    if (policy_add_value(policy, key, secret, layer, error))
        return true;
    // With some of its keys missing, it would allow every request.
    policy_remove_secret(policy, registry->name);
    return false;
}

void registries_load(Registries *registries, Policy *policy) {
    AUTO_LIST StringList tools = {0};
    for (size_t i = 0; i < policy->carry.count; i++)
        carry_add_words(&tools, policy->carry.items[i].value, "broker");
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        const Rule *rule = rules_find(&policy->carry, readers[i].name);
        if (rule && json_is_object(rule->value) && list_contains(&tools, readers[i].name))
            readers[i].read(registries, rule->value);
    }
    for (size_t i = 0; i < registries->count; i++) {
        Registry *each = &registries->items[i];
        Error why;
        if (is_denied(policy, each)) {
            memory_release(&each->value);
        } else if (!add_secret(policy, each, &why)) {
            memory_release(&each->value);
            list_adopt(&registries->warnings,
                       string_format("your token for %s is not brokered: %s", each->url, why.message));
        }
    }
}

void registries_free(Registries *registries) {
    for (size_t i = 0; i < registries->count; i++) {
        Registry *each = &registries->items[i];
        free(each->name);
        free(each->placeholder);
        free(each->url);
        free(each->value);
        free(each->source);
        list_free(&each->allow);
        list_free(&each->variables);
    }
    free(registries->items);
    buffer_free(&registries->npmrc);
    buffer_free(&registries->netrc);
    list_free(&registries->authorities);
    list_free(&registries->warnings);
    *registries = (Registries){0};
}
