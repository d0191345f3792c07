#include "helper/supervisor/gateway_environment.h"

#include <string.h>

#include "lib/base/base64.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/repository.h"
#include "lib/proto/gateway_protocol.h"

#define DIRECT_HOSTS "localhost,127.0.0.1,::1"

// Takes `key` and `value` over.
static void add_git_setting(StringList *environment, char *key, char *value) {
    AUTO_FREE char *own_key = key, *own_value = value;
    const char *before = variables_get(environment, "GIT_CONFIG_COUNT");
    uint64_t index = 0;
    units_parse_count(before ? before : "0", 0, UINT16_MAX, &index, &(Error){0});
    AUTO_FREE char *key_name = string_format("GIT_CONFIG_KEY_%u", (unsigned)index);
    AUTO_FREE char *value_name = string_format("GIT_CONFIG_VALUE_%u", (unsigned)index);
    AUTO_FREE char *count = string_format("%u", (unsigned)index + 1);
    variables_set(environment, key_name, own_key);
    variables_set(environment, value_name, own_value);
    variables_set(environment, "GIT_CONFIG_COUNT", count);
}

// Has git go to `target` for each way to write the repository at `path`.
static void rewrite_remote(StringList *environment, const BaseUrl *url, const char *origin, const char *path,
                           const char *target) {
    char *remotes[] = {string_format("%s%s", origin, path), string_format("git@%s:%s", url->host, path + 1),
                       string_format("ssh://git@%s%s", url->host, path)};
    for (size_t i = 0; i < COUNT_OF(remotes); i++)
        add_git_setting(environment, string_format("url.%s.insteadOf", target), remotes[i]);
}

static void lead_git(StringList *environment, const Secret *secret, const char *broker, const char *placeholder) {
    BaseUrl url;
    AUTO_LIST StringList paths = {0};
    const char *text = secret->url.text;
    if (base_url_parse(text, &url, &(Error){0}))
        secret_list_repositories(secret, &url, &paths);
    size_t scheme = strlen(url.tls ? "https://" : "http://");
    AUTO_FREE char *origin = string_format("%.*s", (int)(scheme + strcspn(text + scheme, "/")), text);
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i], *below = path + strlen(url.path);
        int suffix = text_ends_with(path, ".git") ? (int)strlen(".git") : 0;
        AUTO_FREE char *bare = string_format("%.*s", (int)strlen(path) - suffix, path);
        AUTO_FREE char *target = string_format("%s%.*s", broker, below[0] ? (int)strlen(below) - suffix : 0, below);
        rewrite_remote(environment, &url, origin, bare, target);
        // The secret's url has the ".git" already. Of two prefixes, git takes the longer.
        if (!below[0])
            rewrite_remote(environment, &url, origin, path, target);
    }
    AUTO_FREE char *pair = string_format(GATEWAY_GIT_USER ":%s", placeholder), *encoded = base64_encode(pair);
    if (paths.count)
        add_git_setting(environment, string_format("http.%s.extraHeader", broker),
                        string_format("Authorization: Basic %s", encoded));
}

void gateway_environment_add(StringList *environment, const Policy *policy, uint16_t port, const char *token) {
    AUTO_FREE char *gateway = string_format("http://127.0.0.1:%u", port);
    AUTO_FREE char *proxy =
        token[0] ? string_format("http://sandvault:%s@127.0.0.1:%u", token, port) : string_copy(gateway);
    const char *const settings[][2] = {
        {"SANDVAULT_GATEWAY", gateway}, {"http_proxy", proxy},      {"HTTP_PROXY", proxy},      {"https_proxy", proxy},
        {"HTTPS_PROXY", proxy},         {"no_proxy", DIRECT_HOSTS}, {"NO_PROXY", DIRECT_HOSTS},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!rules_find(&policy->env.set, settings[i][0]))
            variables_set(environment, settings[i][0], settings[i][1]);
    // Node ignores the others without this, and only a session with a token needs it not to.
    if (token[0])
        variables_set(environment, "NODE_USE_ENV_PROXY", "1");
    for (size_t i = 0; i < policy->secrets.count; i++) {
        const Secret *secret = &policy->secrets.items[i];
        AUTO_FREE char *placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, token, secret->name);
        AUTO_FREE char *broker = string_format("%s/%s", gateway, secret->name);
        variables_set(environment, secret->name, placeholder);
        if (secret->url_env.text)
            variables_set(environment, secret->url_env.text, broker);
        lead_git(environment, secret, broker, placeholder);
    }
}
