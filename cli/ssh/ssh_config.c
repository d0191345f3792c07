#include "cli/ssh/ssh_config.h"

#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/dial.h"
#include "lib/base/openssh.h"
#include "lib/base/tcp.h"
#include "lib/base/text.h"

static const struct {
    const char *key;
    enum ssh_options_e option;
    bool is_switch;
} copied[] = {
    {"hostname", SSH_OPTIONS_HOST},
    {"user", SSH_OPTIONS_USER},
    {"port", SSH_OPTIONS_PORT_STR},
    {"bindaddress", SSH_OPTIONS_BINDADDR},
    {"compression", SSH_OPTIONS_COMPRESSION},
    {"kexalgorithms", SSH_OPTIONS_KEY_EXCHANGE},
    {"ciphers", SSH_OPTIONS_CIPHERS_C_S},
    {"ciphers", SSH_OPTIONS_CIPHERS_S_C},
    {"macs", SSH_OPTIONS_HMAC_C_S},
    {"macs", SSH_OPTIONS_HMAC_S_C},
    {"pubkeyacceptedalgorithms", SSH_OPTIONS_PUBLICKEY_ACCEPTED_TYPES},
    {"pubkeyauthentication", SSH_OPTIONS_PUBKEY_AUTH, true},
    {"passwordauthentication", SSH_OPTIONS_PASSWORD_AUTH, true},
    {"kbdinteractiveauthentication", SSH_OPTIONS_KBDINT_AUTH, true},
};

// libssh tries by itself those of them that it can use, and a server counts each try.
static const char *const usual_keys[] = {"rsa", "dsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk", "xmss"};

static bool set_text(ssh_session session, enum ssh_options_e option, const char *text) {
    if (!text[0])
        return true;
    return ssh_options_set(session, option, text) == SSH_OK;
}

static const char *home(void) {
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : "";
}

// libssh fills in %h, %p, %r and %u as ssh does. It has no %n, and takes %d for ~/.ssh.
static bool set_with_tokens(ssh_session session, enum ssh_options_e option, const char *text, const char *typed) {
    AUTO_BUFFER Buffer filled = {0};
    while (*text) {
        size_t length = text[0] == '%' && text[1] ? 2 : 1;
        if (text_starts_with(text, "%n"))
            buffer_append_text(&filled, typed);
        else if (text_starts_with(text, "%d"))
            buffer_append_text(&filled, home());
        else
            buffer_append(&filled, text, length);
        text += length;
    }
    return set_text(session, option, buffer_text(&filled));
}

static const char *setting(const StringList *settings, const char *key) {
    const char *value = variables_get(settings, key);
    return value ? value : "";
}

static bool copy_settings(ssh_session session, const StringList *settings) {
    for (size_t i = 0; i < COUNT_OF(copied); i++) {
        const char *value = setting(settings, copied[i].key);
        if (copied[i].is_switch) {
            int is_on = strcmp(value, "no") != 0 && strcmp(value, "false") != 0;
            if (ssh_options_set(session, copied[i].option, &is_on) != SSH_OK)
                return false;
        } else if (!set_text(session, copied[i].option, value)) {
            return false;
        }
    }
    return true;
}

static bool is_usual_key(const char *path) {
    for (size_t i = 0; text_starts_with(path, "~/.ssh/id_") && i < COUNT_OF(usual_keys); i++)
        if (strcmp(path + strlen("~/.ssh/id_"), usual_keys[i]) == 0)
            return true;
    return false;
}

// The agent's socket, or "" for the usual one. /dev/null stands for no agent.
static const char *find_agent(const StringList *settings) {
    const char *agent = setting(settings, "identityagent");
    if (agent[0] == '$')
        agent = getenv(agent + 1);
    else if (strcmp(agent, "SSH_AUTH_SOCK") == 0)
        agent = getenv(agent);
    if (!agent || strcmp(agent, "none") == 0)
        return "/dev/null";
    return agent;
}

// Backwards, since libssh tries the last that it is given first.
static bool set_identities(ssh_session session, const StringList *settings, const char *typed) {
    for (size_t i = settings->count; i-- > 0;) {
        const char *path = strchr(settings->items[i], '=') + 1;
        if (!text_starts_with(settings->items[i], "identityfile=") || is_usual_key(path))
            continue;
        if (!set_with_tokens(session, SSH_OPTIONS_ADD_IDENTITY, path, typed))
            return false;
    }
    return set_text(session, SSH_OPTIONS_IDENTITY_AGENT, find_agent(settings));
}

// If `text` has a `separator`, adds all before the last one as the value of `flag`. Returns the rest.
static const char *add_prefix_as_flag(StringList *words, const char *flag, const char *text, char separator) {
    const char *end = strrchr(text, separator);
    if (!end)
        return text;
    list_adopt(words, string_format("%s%.*s", flag, (int)(end - text), text));
    return end + 1;
}

// The ProxyCommand for a ProxyJump. `jumps` is [EARLIER,][USER@]HOST[:PORT], where an address is in brackets.
static char *write_jump(const char *jumps) {
    AUTO_LIST StringList words = {0};
    list_split(&words, "ssh -W [%h]:%p", ' ');
    const char *last_jump = add_prefix_as_flag(&words, "-J", jumps, ',');
    const char *host = add_prefix_as_flag(&words, "-l", last_jump, '@');
    bool is_address = host[0] == '[';
    if (is_address)
        host++;
    size_t length = strcspn(host, is_address ? "]" : ":");
    const char *port = strchr(host + length, ':');
    if (port)
        list_adopt(&words, string_format("-p%s", port + 1));
    list_add(&words, "--");
    list_adopt(&words, string_format("%.*s", (int)length, host));
    return text_quote_words(&words);
}

static bool set_proxy(ssh_session session, const StringList *settings, const char *typed) {
    const char *jumps = setting(settings, "proxyjump");
    AUTO_FREE char *command = jumps[0] ? write_jump(jumps) : string_copy(setting(settings, "proxycommand"));
    return set_with_tokens(session, SSH_OPTIONS_PROXYCOMMAND, command, typed);
}

// libssh tries only the first address of a name, where ssh tries each. So where there are several, it is handed a
// connection. If there is only one, or none answers, libssh tries for itself and explains the failure.
static bool choose_address(ssh_session session, const StringList *settings, int64_t timeout_ms) {
    if (setting(settings, "proxyjump")[0] || setting(settings, "proxycommand")[0] ||
        setting(settings, "bindaddress")[0])
        return true;
    DialAddresses addresses;
    if (!dial_resolve(setting(settings, "hostname"), &addresses, &(Error){0}))
        return true;
    if (addresses.count == 1)
        return true;
    uint16_t port = (uint16_t)strtoul(setting(settings, "port"), NULL, 10);
    DialTiming timing = {.timeout_ms = timeout_ms, .next_address_ms = timeout_ms / (int64_t)addresses.count};
    int fd = dial_connect(&addresses, port, timing);
    if (fd < 0)
        return true;
    tcp_prepare(fd);
    return ssh_options_set(session, SSH_OPTIONS_FD, &fd) == SSH_OK;
}

// ssh prints the paths unquoted, so a blank ends one only where another starts.
static void add_files(const char *paths, StringList *files) {
    while (*paths) {
        int length = 0;
        while (paths[length] && !(paths[length] == ' ' && strchr("/~", paths[length + 1])))
            length++;
        if (strcmp(paths, "none") == 0)
            list_add(files, "/dev/null");
        else if (text_starts_with(paths, "~/"))
            list_adopt(files, string_format("%s%.*s", home(), length - 1, paths + 1));
        else
            list_adopt(files, string_format("%.*s", length, paths));
        paths += length;
        if (*paths == ' ')
            paths++;
    }
}

// The kinds of key that are known for the host go first, so that it shows one of those. Certificates are left out.
static bool set_host_keys(ssh_session session, const StringList *settings, KnownHosts *known) {
    const char *alias = setting(settings, "hostkeyalias");
    add_files(setting(settings, "userknownhostsfile"), &known->files);
    add_files(setting(settings, "globalknownhostsfile"), &known->files);
    known_hosts_read(known, alias[0] ? alias : setting(settings, "hostname"),
                     alias[0] ? "22" : setting(settings, "port"));
    AUTO_LIST StringList allowed = {0}, ordered = {0};
    list_split(&allowed, setting(settings, "hostkeyalgorithms"), ',');
    for (int all = 0; all < 2; all++)
        for (size_t i = 0; i < allowed.count; i++)
            if (!strstr(allowed.items[i], "-cert-") && (all || known_hosts_has_kind(known, allowed.items[i])))
                list_add_unique(&ordered, allowed.items[i]);
    AUTO_FREE char *order = list_join(&ordered, ",");
    if (!set_text(session, SSH_OPTIONS_HOSTKEYS, order))
        return false;
    if (!set_text(session, SSH_OPTIONS_KNOWNHOSTS, "/dev/null"))
        return false;
    return set_text(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS, "/dev/null");
}

static bool apply_from_openssh(ssh_session session, const StringList *settings, const Client *client,
                               KnownHosts *known) {
    if (ssh_options_set(session, SSH_OPTIONS_PROCESS_CONFIG, &(bool){false}) != SSH_OK)
        return false;
    if (!copy_settings(session, settings))
        return false;
    if (!set_identities(session, settings, client->host))
        return false;
    if (!set_proxy(session, settings, client->host))
        return false;
    if (!set_host_keys(session, settings, known))
        return false;
    return choose_address(session, settings, client->timeout_ms);
}

// The host and the user are set first, since the files may match on them. The user and the port are set after the
// files, which they override.
static bool apply_from_libssh(ssh_session session, const Client *client) {
    if (!set_text(session, SSH_OPTIONS_HOST, client->host))
        return false;
    if (!set_text(session, SSH_OPTIONS_USER, client->user))
        return false;
    if (ssh_options_parse_config(session, NULL) != SSH_OK)
        return false;
    if (!set_text(session, SSH_OPTIONS_USER, client->user))
        return false;
    return set_text(session, SSH_OPTIONS_PORT_STR, client->port);
}

bool ssh_config_apply(ssh_session session, const Client *client, KnownHosts *known) {
    AUTO_LIST StringList settings = {0};
    // The CLI has checked the configuration, and has cleaned the environment that it gave us.
    if (openssh_settings(spawn_start, client->host, client->user, client->port, &settings)) {
        if (!apply_from_openssh(session, &settings, client, known))
            return false;
    } else if (!apply_from_libssh(session, client)) {
        return false;
    }
    return set_text(session, SSH_OPTIONS_ADD_IDENTITY, client->identity);
}

static char *get_text(ssh_session session, enum ssh_options_e option) {
    AUTO_SSH_TEXT char *text = NULL;
    return string_copy(ssh_options_get(session, option, &text) == SSH_OK ? text : "");
}

void ssh_config_finish(ssh_session session, KnownHosts *known) {
    if (known->name)
        return;
    unsigned number = 0;
    ssh_options_get_port(session, &number);
    AUTO_FREE char *host = get_text(session, SSH_OPTIONS_HOST);
    AUTO_FREE char *port = string_format("%u", number);
    list_adopt(&known->files, get_text(session, SSH_OPTIONS_KNOWNHOSTS));
    list_adopt(&known->files, get_text(session, SSH_OPTIONS_GLOBAL_KNOWNHOSTS));
    known_hosts_read(known, host, port);
}
