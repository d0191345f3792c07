#include "helper/supervisor/gateway_environment.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/base64.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/repository.h"
#include "lib/policy/request.h"
#include "lib/policy/route.h"
#include "lib/proto/gateway_protocol.h"

// A client that does not understand one of these forms passes it over.
#define LOOPBACK_HOSTS "localhost,127.0.0.1,::1,0.0.0.0,127.0.0.0/8,.localhost"

// Adds a setting to those that git reads from GIT_CONFIG_COUNT and its numbered variables.
static void add_git_setting(StringList *environment, const char *key, const char *value) {
    const char *before = variables_get(environment, "GIT_CONFIG_COUNT");
    uint64_t index = 0;
    if (before)
        units_parse_count(before, 0, UINT16_MAX, &index, &(Error){0});
    AUTO_FREE char *key_name = string_format("GIT_CONFIG_KEY_%u", (unsigned)index);
    AUTO_FREE char *value_name = string_format("GIT_CONFIG_VALUE_%u", (unsigned)index);
    AUTO_FREE char *count = string_format("%u", (unsigned)index + 1);
    variables_set(environment, key_name, key);
    variables_set(environment, value_name, value);
    variables_set(environment, "GIT_CONFIG_COUNT", count);
}

// Has git go to `target` for each of the three ways to write the repository at `path`.
static void rewrite_remote(StringList *environment, const BaseUrl *url, const char *origin, const char *path,
                           const char *target) {
    AUTO_FREE char *key = string_format("url.%s.insteadOf", target);
    AUTO_FREE char *by_http = string_format("%s%s", origin, path);
    AUTO_FREE char *by_scp = string_format("git@%s:%s", url->host, path + 1);
    AUTO_FREE char *by_ssh = string_format("ssh://git@%s%s", url->host, path);
    add_git_setting(environment, key, by_http);
    add_git_setting(environment, key, by_scp);
    add_git_setting(environment, key, by_ssh);
}

// `path` is a repository at or below the secret's `url`, and `base` is where git is to reach that URL. Git
// rewrites a prefix, so one without the ".git" matches a remote that is written either way.
static void redirect_repository(StringList *environment, const BaseUrl *url, const char *origin, const char *path,
                                const char *base) {
    int suffix_length = text_ends_with(path, ".git") ? (int)strlen(".git") : 0;
    AUTO_FREE char *prefix = string_format("%.*s", (int)strlen(path) - suffix_length, path);
    const char *below = path + strlen(url->path);
    if (below[0]) {
        AUTO_FREE char *target = string_format("%s%.*s", base, (int)strlen(below) - suffix_length, below);
        rewrite_remote(environment, url, origin, prefix, target);
        return;
    }
    rewrite_remote(environment, url, origin, prefix, base);
    // The secret's url has the ".git" already, so a remote must lose its own. Of two prefixes, git takes the longer.
    rewrite_remote(environment, url, origin, path, base);
}

static void give_git_placeholder(StringList *environment, const char *url, const char *placeholder) {
    AUTO_FREE char *credentials = string_format(GATEWAY_GIT_USER ":%s", placeholder);
    AUTO_FREE char *encoded = base64_encode(credentials);
    AUTO_FREE char *key = string_format("http.%s.extraHeader", url);
    AUTO_FREE char *header = string_format("Authorization: Basic %s", encoded);
    add_git_setting(environment, key, header);
}

// Git compares whole segments of a path here, so a repository needs both of its names.
static void give_placeholder_for_repository(StringList *environment, const char *origin, const char *path,
                                            const char *placeholder) {
    int suffix_length = text_ends_with(path, ".git") ? (int)strlen(".git") : 0;
    AUTO_FREE char *bare = string_format("%s%.*s", origin, (int)strlen(path) - suffix_length, path);
    AUTO_FREE char *with_suffix = string_format("%s.git", bare);
    give_git_placeholder(environment, bare, placeholder);
    give_git_placeholder(environment, with_suffix, placeholder);
}

// A program dials a loopback address itself, so the gateway never sees that.
static bool is_decrypted(const Policy *policy, const BaseUrl *url) {
    Address address;
    bool is_loopback = address_parse(url->host, &address) && address_is_loopback(&address);
    if (!url->tls || is_loopback || host_is_localhost(url->host) || text_ends_with(url->host, ".localhost"))
        return false;
    return route_find(policy, url->host, url->port).kind == ROUTE_INSPECT;
}

// Has git reach each repository of the secret over HTTP, with the placeholder as its password. That is at the real
// address where it can be, since gh and others find the repository by what `git remote -v` shows.
static void redirect_git(StringList *environment, const Policy *policy, const Secret *secret, const char *broker,
                         const char *placeholder) {
    const char *text = secret->url.text;
    BaseUrl url;
    if (!base_url_parse(text, &url, &(Error){0}))
        return;
    AUTO_LIST StringList paths = {0};
    secret_list_repositories(secret, &url, &paths);
    if (paths.count == 0)
        return;
    size_t scheme_length = strlen(url.tls ? "https://" : "http://");
    AUTO_FREE char *origin = string_format("%.*s", (int)(scheme_length + strcspn(text + scheme_length, "/")), text);
    AUTO_FREE char *real = string_format("%s%s", origin, url.path);
    bool is_at_real_address = is_decrypted(policy, &url);
    for (size_t i = 0; i < paths.count; i++) {
        redirect_repository(environment, &url, origin, paths.items[i], is_at_real_address ? real : broker);
        if (is_at_real_address)
            give_placeholder_for_repository(environment, origin, paths.items[i], placeholder);
    }
    // For a remote that is written with the broker's address, too.
    give_git_placeholder(environment, broker, placeholder);
    // git-lfs adds ".git" to an address that lacks it.
    AUTO_FREE char *broker_for_lfs = string_format("%s.git", broker);
    if (text_ends_with(url.path, ".git"))
        give_git_placeholder(environment, broker_for_lfs, placeholder);
}

// gh's token serves git as well, as it does outside after `gh auth setup-git`. A credential helper is asked only when
// a server demands a password, so this gives way to a secret that names the repository.
static void give_git_the_token_of_gh(StringList *environment, const Policy *policy) {
    const Secret *secret = policy_find_secret(policy, "GH_TOKEN");
    if (!secret || secret->repositories.count > 0 || !secret_is_for_host(secret, "github.com", HTTPS_PORT))
        return;
    if (route_find(policy, "github.com", HTTPS_PORT).kind != ROUTE_INSPECT)
        return;
    add_git_setting(environment, "credential.https://github.com.helper",
                    "!printf 'username=" GATEWAY_GIT_USER "\\npassword=%s\\n' \"$GH_TOKEN\"; :");
    // A person who lists remotes for SSH wants SSH.
    if (policy->git.remotes.count > 0)
        return;
    add_git_setting(environment, "url.https://github.com/.insteadOf", "git@github.com:");
    add_git_setting(environment, "url.https://github.com/.insteadOf", "ssh://git@github.com/");
}

static void add_secret(StringList *environment, const Policy *policy, const Secret *secret, const char *gateway,
                       const char *token) {
    AUTO_FREE char *placeholder = string_format(GATEWAY_PLACEHOLDER_FORMAT, token, secret->name);
    AUTO_FREE char *broker = string_format("%s/%s", gateway, secret->name);
    variables_set(environment, secret->name, secret->placeholder.present ? secret->placeholder.text : placeholder);
    if (secret->url_env.text)
        variables_set(environment, secret->url_env.text, broker);
    redirect_git(environment, policy, secret, broker, placeholder);
}

// All that means this machine. On Linux the session has a host name of its own.
static char *list_direct_hosts(const StringList *names, bool has_own_network) {
    char host_name[HOST_SIZE] = LAYOUT_HOST_NAME;
    if (!has_own_network)
        gethostname(host_name, sizeof host_name - 1);
    AUTO_BUFFER Buffer hosts = {0};
    text_append(&hosts, LOOPBACK_HOSTS ",%s", host_name);
    for (size_t i = 0; i < names->count; i++)
        text_append(&hosts, ",%.*s", (int)strcspn(names->items[i], "="), names->items[i]);
    return string_copy(buffer_text(&hosts));
}

void gateway_environment_add(StringList *environment, const Policy *policy, const StringList *local_names,
                             uint16_t port, const char *token) {
    AUTO_FREE char *gateway = string_format("http://127.0.0.1:%u", port);
    AUTO_FREE char *proxy =
        token[0] ? string_format(GATEWAY_PROXY_PREFIX "%s@127.0.0.1:%u", token, port) : string_copy(gateway);
    AUTO_FREE char *direct = list_direct_hosts(local_names, !token[0]);
    const char *const settings[][2] = {
        {"SANDVAULT_GATEWAY", gateway}, {"http_proxy", proxy}, {"HTTP_PROXY", proxy}, {"https_proxy", proxy},
        {"HTTPS_PROXY", proxy},         {"no_proxy", direct},  {"NO_PROXY", direct},
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!rules_find(&policy->env.set, settings[i][0]))
            variables_set(environment, settings[i][0], settings[i][1]);
    // Without this, Node ignores the proxy variables. That matters only where there is a token, since elsewhere its
    // direct connections are captured.
    if (token[0])
        variables_set(environment, "NODE_USE_ENV_PROXY", "1");
    for (size_t i = 0; i < policy->secrets.count; i++)
        add_secret(environment, policy, &policy->secrets.items[i], gateway, token);
    give_git_the_token_of_gh(environment, policy);
}

static void set_default(StringList *environment, const char *name, const char *value) {
    if (!variables_get(environment, name))
        variables_set(environment, name, value);
}

// These hold no password: Java prints them as it starts, and Gradle copies them into its daemon's command line.
static void add_java_options(StringList *environment, uint16_t port) {
    AUTO_BUFFER Buffer options = {0};
    text_append(&options, "-Djava.net.preferIPv4Stack=true");
    text_append(&options, " -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort=%u", port);
    text_append(&options, " -Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort=%u", port);
    // Without these, Maven 3.9 and Maven 4 ignore the others.
    text_append(&options, " -Daether.connector.http.useSystemProperties=true");
    text_append(&options, " -Daether.transport.apache.useSystemProperties=true");
    // The policy's come last, and so win.
    const char *own = variables_get(environment, "JAVA_TOOL_OPTIONS");
    if (own)
        text_append(&options, " %s", own);
    variables_set(environment, "JAVA_TOOL_OPTIONS", buffer_text(&options));
}

// Java, .NET and gRPC dial 127.0.0.1 as ::ffff:127.0.0.1, which Seatbelt does not take for localhost. The first two can
// be kept to IPv4. gRPC cannot, so it is sent to ::1.
void gateway_environment_add_runtimes(StringList *environment, uint16_t port, const char *token, bool grpc_by_ipv6) {
    add_java_options(environment, port);
    set_default(environment, "DOTNET_SYSTEM_NET_DISABLEIPV6", "1");
    AUTO_FREE char *by_ipv6 = string_format(GATEWAY_PROXY_PREFIX "%s@[::1]:%u", token, port);
    if (grpc_by_ipv6)
        set_default(environment, "grpc_proxy", by_ipv6);
    AUTO_FREE char *proxy = string_format(GATEWAY_PROXY_PREFIX "%s@127.0.0.1:%u", token, port);
    set_default(environment, "all_proxy", proxy);
    set_default(environment, "ALL_PROXY", proxy);
}
