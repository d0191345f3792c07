#include "lib/policy/request.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/policy/repository.h"
#include "lib/policy/url_path.h"

#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool refuse_rule(const char *text, Error *error) {
    return error_set(error, "'%s' is not a rule on requests; write it like \"DELETE api.example.com/v1/*\"", text);
}

bool request_rule_parse(const char *text, RequestRule *rule, Error *error) {
    *rule = (RequestRule){.method = "*", .path = "/*"};
    const char *place = text;
    const char *space = strchr(text, ' ');
    if (space) {
        size_t length = text[0] == '*' ? 1 : strspn(text, CAPITALS);
        if (length == 0 || text + length != space || length >= sizeof rule->method)
            return refuse_rule(text, error);
        snprintf(rule->method, sizeof rule->method, "%.*s", (int)length, text);
        place = space + 1;
    }
    // A method alone, or a rule with a scheme or a query, would match nothing, and so hold nothing.
    bool is_method_alone = !text[strspn(text, CAPITALS)];
    if (is_method_alone || place[0] == '/' || strstr(place, "://") || strpbrk(place, " \t\r\n?#"))
        return refuse_rule(text, error);
    size_t host_length = strcspn(place, "/");
    if (place[host_length])
        rule->path = place + host_length;
    AUTO_FREE char *host = string_format("%.*s", (int)host_length, place);
    return host_rule_parse(host, &rule->host, error);
}

static bool rule_is_for_host(const RequestRule *rule, const char *host, uint16_t port) {
    return host_rule_matches(&rule->host, host, rule->host.first_port ? port : ANY_PORT);
}

const Rule *request_find_confirm_for_host(const Policy *policy, const char *host, uint16_t port) {
    const RuleList *confirm = &policy->network.confirm;
    for (size_t i = 0; i < confirm->count; i++) {
        RequestRule rule;
        if (request_rule_parse(confirm->items[i].text, &rule, &(Error){0}) && rule_is_for_host(&rule, host, port))
            return &confirm->items[i];
    }
    return NULL;
}

bool request_method_is_safe(const char *method) {
    return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 || strcmp(method, "OPTIONS") == 0;
}

static bool rule_is_for_method(const RequestRule *rule, const char *method, bool changes_nothing) {
    if (strcmp(rule->method, METHOD_WRITE) == 0)
        return !changes_nothing;
    return strcmp(rule->method, "*") == 0 || strcmp(method, "*") == 0 || strcasecmp(rule->method, method) == 0;
}

// A path as the most lenient server would read it: decoded, in lower case, with no ;parameters and no repeated slash.
static char *loosen_path(const char *path) {
    AUTO_FREE char *decoded = url_path_decode(path);
    AUTO_BUFFER Buffer loose = {0};
    for (const char *at = decoded; *at; at++) {
        if (*at == ';') {
            at += strcspn(at, "/") - 1;
            continue;
        }
        char character = (char)(*at == '\\' ? '/' : tolower((unsigned char)*at));
        bool repeats_slash = character == '/' && loose.length > 0 && loose.data[loose.length - 1] == '/';
        if (!repeats_slash)
            buffer_append(&loose, &character, 1);
    }
    return string_copy(buffer_text(&loose));
}

static bool rule_is_for_path(const RequestRule *rule, const char *path) {
    AUTO_FREE char *pattern = loosen_path(rule->path);
    AUTO_FREE char *bare = loosen_path(path);
    if (text_ends_with(bare, "/"))
        bare[strlen(bare) - 1] = '\0';
    AUTO_FREE char *with_slash = string_format("%s/", bare);
    return url_path_matches(pattern, bare) || url_path_matches(pattern, with_slash);
}

bool request_needs_confirming(const Rule *confirm, const WebRequest *request, bool changes_nothing) {
    RequestRule rule;
    if (!request_rule_parse(confirm->text, &rule, &(Error){0}))
        return true;
    return rule_is_for_host(&rule, request->host, request->port) &&
           rule_is_for_method(&rule, request->method, changes_nothing) && rule_is_for_path(&rule, request->path);
}

const char *const request_npm_audit_paths[] = {
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits",
    "/-/npm/v1/security/audits/quick",
    NULL,
};

bool request_is_registry_query(const WebRequest *request) {
    bool is_to_npm =
        strcmp(request->host, "registry.npmjs.org") == 0 || strcmp(request->host, "registry.yarnpkg.com") == 0;
    if (!is_to_npm || strcmp(request->method, "POST") != 0)
        return false;
    for (const char *const *path = request_npm_audit_paths; *path; path++)
        if (strcmp(*path, request->path) == 0)
            return true;
    return false;
}

bool request_is_read(const WebRequest *request) {
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0 ||
           request_is_registry_query(request);
}

static bool read_url(const Secret *secret, BaseUrl *url) {
    return secret->url.present && base_url_parse(secret->url.text, url, &(Error){0});
}

// A rule that names no port would stand for 80 too, where there is no https.
static bool is_among_hosts(const Secret *secret, const char *host, uint16_t port) {
    for (size_t i = 0; i < secret->hosts.count; i++)
        if (port != HTTP_PORT && host_rule_matches(secret->hosts.items[i].host, host, port))
            return true;
    return false;
}

static bool url_has_host(const BaseUrl *url, const char *host, uint16_t port) {
    return strcmp(url->host, host) == 0 && (port == ANY_PORT || port == url->port);
}

bool secret_is_for_host(const Secret *secret, const char *host, uint16_t port) {
    BaseUrl url;
    return read_url(secret, &url) && (url_has_host(&url, host, port) || is_among_hosts(secret, host, port));
}

bool secret_is_for_url(const Secret *secret, const WebRequest *request) {
    BaseUrl url;
    if (!read_url(secret, &url))
        return false;
    if (!url_has_host(&url, request->host, request->port))
        return request->tls && is_among_hosts(secret, request->host, request->port);
    // strchr also finds the NUL, so the url's own path is within it.
    bool is_below = text_starts_with(request->path, url.path) && strchr("/", request->path[strlen(url.path)]);
    return url.tls == request->tls && is_below;
}

bool secret_permits(const Secret *secret, const WebRequest *request, Error *error) {
    BaseUrl url;
    if (!read_url(secret, &url))
        return error_set(error, "secrets.%s has no url", secret->name);
    AUTO_LIST StringList repositories = {0};
    secret_list_repositories(secret, &url, &repositories);
    if (repositories.count == 0 && secret->allow.count == 0)
        return true;
    for (size_t i = 0; i < repositories.count; i++)
        if (repository_takes_request(repositories.items[i], request->method, request->path))
            return true;
    for (size_t i = 0; i < secret->allow.count; i++)
        if (url_path_matches_rule(secret->allow.items[i].text, request->method, request->path))
            return true;
    bool is_publishing = text_starts_with(secret->name, SECRET_REGISTRY_PREFIX) && !request_is_read(request);
    return error_set(error, "%s%s %.200s is not in secrets.%s.%s; to allow it, add it there",
                     is_publishing ? "your token for this registry is read-only here: " : "", request->method,
                     request->path, secret->name, repositories.count ? "repositories or .allow" : "allow");
}

bool secret_signs_for_aws(const Secret *secret) {
    return secret->signing.number == SIGNING_AWS;
}

bool secret_has_rules(const Secret *secret) {
    return secret->allow.count > 0 || secret->repositories.count > 0;
}

bool secret_judges_paths(const Secret *secret) {
    BaseUrl url;
    return !read_url(secret, &url) || url.path[0] || secret_has_rules(secret);
}
