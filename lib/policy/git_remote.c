#include "lib/policy/git_remote.h"

#include <string.h>
#include <strings.h>

#include "lib/base/text.h"
#include "lib/policy/ceiling.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

static bool copy_plain(char *part, size_t capacity, const char *text, const char *characters) {
    if (!text[0] || text[0] == '-' || text[strspn(text, characters)] || strlen(text) >= capacity)
        return false;
    memcpy(part, text, strlen(text) + 1);
    return true;
}

bool git_remote_from_parts(const char *user_and_host, const char *port, const char *path, GitRemote *remote) {
    *remote = (GitRemote){0};
    AUTO_FREE char *login = string_copy(user_and_host);
    char *host = login;
    char *at_sign = strrchr(login, '@');
    if (at_sign) {
        *at_sign = '\0';
        host = at_sign + 1;
        if (!copy_plain(remote->user, sizeof remote->user, login, NAME_CHARACTERS "@"))
            return false;
    }
    if (host[0] == '[' && text_ends_with(host, "]")) {
        host[strlen(host) - 1] = '\0';
        host++;
    }
    char normalised[HOST_SIZE];
    if (!host_normalise(host, normalised) || !copy_plain(remote->host, sizeof remote->host, host, NAME_CHARACTERS ":"))
        return false;
    if (port[0] && !host_parse_port(port, &remote->port, &(Error){0}))
        return false;
    // In a URL, "/~ann/app" stands for a path in ann's home.
    const char *servers_path = text_starts_with(path, "/~") ? path + 1 : path;
    return copy_plain(remote->path, sizeof remote->path, servers_path, NAME_CHARACTERS "/~+@%,=");
}

// The colon that ends the host, which is after any address in brackets.
static char *find_colon(char *text) {
    char *bracket = strchr(text, ']');
    return strchr(bracket ? bracket : text, ':');
}

// `text` is what follows the scheme.
static bool parse_url(const char *text, GitRemote *remote) {
    const char *path = strchr(text, '/');
    if (!path)
        return false;
    AUTO_FREE char *authority = string_format("%.*s", (int)(path - text), text);
    char *colon = find_colon(authority);
    if (colon)
        *colon = '\0';
    return git_remote_from_parts(authority, colon ? colon + 1 : "", path, remote);
}

static bool parse_any_form(const char *text, GitRemote *remote) {
    static const char *const schemes[] = {"ssh://", "git+ssh://", "ssh+git://"};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (text_starts_with(text, schemes[i]))
            return parse_url(text + strlen(schemes[i]), remote);
    AUTO_FREE char *login = string_copy(text);
    char *colon = find_colon(login);
    if (!colon || strstr(text, "://"))
        return false;
    *colon = '\0';
    return git_remote_from_parts(login, "", colon + 1, remote);
}

static char *bare_path(const GitRemote *remote) {
    const char *start = remote->path + strspn(remote->path, "/");
    if (text_starts_with(start, "~/"))
        start += strlen("~/");
    char *path = string_copy(start);
    while (text_ends_with(path, "/"))
        path[strlen(path) - 1] = '\0';
    if (text_ends_with(path, ".git"))
        path[strlen(path) - strlen(".git")] = '\0';
    return path;
}

bool git_remote_parse(const char *text, GitRemote *remote, Error *error) {
    if (text_starts_with(text, "https://") || text_starts_with(text, "http://"))
        return error_set(error, "only SSH remotes are listed here; for HTTPS, use a secret with \"repositories\"");
    if (!parse_any_form(text, remote))
        return error_set(error,
                         "'%.200s' is not a remote; write it like git@github.com:acme/app.git or "
                         "ssh://git@host:2222/acme/app.git, with no wildcard or space",
                         text);
    return true;
}

bool git_remote_same_path(const GitRemote *first, const GitRemote *second) {
    AUTO_FREE char *first_path = bare_path(first);
    AUTO_FREE char *second_path = bare_path(second);
    return strcmp(first_path, second_path) == 0;
}

uint16_t git_remote_port(const GitRemote *remote) {
    return remote->port == ANY_PORT ? SSH_PORT : remote->port;
}

bool git_remote_same_login(const GitRemote *first, const GitRemote *second) {
    if (first->user[0] && second->user[0] && strcmp(first->user, second->user) != 0)
        return false;
    return strcasecmp(first->host, second->host) == 0 && git_remote_port(first) == git_remote_port(second);
}

char *git_remote_name(const GitRemote *remote) {
    return string_format("%s/%s", remote->host, remote->path + strspn(remote->path, "/"));
}

const Rule *git_remotes_find(const RuleList *remotes, const char *text) {
    GitRemote remote;
    if (!parse_any_form(text, &remote))
        return NULL;
    for (size_t i = 0; i < remotes->count; i++) {
        GitRemote listed;
        if (!parse_any_form(remotes->items[i].text, &listed))
            continue;
        if (git_remote_same_login(&listed, &remote) && git_remote_same_path(&listed, &remote))
            return &remotes->items[i];
    }
    return NULL;
}

bool git_remote_check_entry(const char *text, const json_t *value, Error *error) {
    return git_remote_parse(text, &(GitRemote){0}, error);
}

bool git_remote_check_host(const Policy *policy, const Policy *ceiling, const char *host, uint16_t port, Error *error) {
    char normalised[HOST_SIZE];
    if (!host_normalise(host, normalised))
        return error_set(error, "'%.200s' is not a host's name or address", host);
    HostDecision decision = policy_judge_host(policy, normalised, port);
    if (decision.verdict == HOST_ALLOWED || decision.verdict == HOST_UNLISTED)
        return ceiling_check_host(ceiling, normalised, port, error);
    AUTO_FREE char *explanation = policy_explain_host(decision, normalised, port);
    return error_set(error, "%s", explanation);
}
