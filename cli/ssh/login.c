// Reaching a host and proving who the caller is.
#include <string.h>

#include "cli/ssh/client.h"
#include "cli/ssh/host_key.h"
#include "cli/ssh/ssh_config.h"
#include "lib/base/prompt.h"

enum { PASSWORD_TRIES = 3, MAX_ROUNDS = 10 };

static int ask_passphrase(const char *prompt, char *room, size_t size, int echo, int verify, void *session) {
    AUTO_SSH_TEXT char *identity = NULL;
    ssh_userauth_publickey_auto_get_current_identity(session, &identity);
    AUTO_FREE char *question = string_format("Passphrase for %s: ", identity ? identity : "your key");
    AUTO_BUFFER Buffer answer = {0};
    if (!prompt_on_terminal(question, echo, &answer))
        return -1;
    if (answer.length >= size)
        return -1;
    memcpy(room, buffer_text(&answer), answer.length + 1);
    return 0;
}

static int try_password(ssh_session session, const char *host) {
    AUTO_FREE char *question = string_format("Password on %s: ", host);
    AUTO_BUFFER Buffer answer = {0};
    if (!prompt_on_terminal(question, false, &answer))
        return SSH_AUTH_ERROR;
    return ssh_userauth_password(session, NULL, buffer_text(&answer));
}

static int try_questions(ssh_session session, const char *host) {
    int result = ssh_userauth_kbdint(session, NULL, NULL);
    for (int round = 0; result == SSH_AUTH_INFO && round < MAX_ROUNDS; round++) {
        for (int i = 0; i < ssh_userauth_kbdint_getnprompts(session); i++) {
            char echo = 0;
            const char *asked = ssh_userauth_kbdint_getprompt(session, (unsigned)i, &echo);
            // With the host's name before it, a server's question cannot pass for one of ours.
            AUTO_FREE char *question = string_format("(%s) %s", host, asked ? asked : "");
            AUTO_BUFFER Buffer answer = {0};
            if (!prompt_on_terminal(question, echo, &answer))
                return SSH_AUTH_ERROR;
            if (ssh_userauth_kbdint_setanswer(session, (unsigned)i, buffer_text(&answer)) < 0)
                return SSH_AUTH_ERROR;
        }
        result = ssh_userauth_kbdint(session, NULL, NULL);
    }
    return result;
}

static bool authenticate(ssh_session session, const char *host, Error *error) {
    int result = ssh_userauth_publickey_auto(session, NULL, NULL);
    // With no key to offer, nothing has yet been asked. Some servers, such as Tailscale's, want no more than this.
    if (result == SSH_AUTH_DENIED && !ssh_userauth_list(session, NULL))
        result = ssh_userauth_none(session, NULL);
    for (int tries = 0; tries < PASSWORD_TRIES && (result == SSH_AUTH_DENIED || result == SSH_AUTH_PARTIAL); tries++) {
        int methods = prompt_has_terminal() ? ssh_userauth_list(session, NULL) : 0;
        if (methods & SSH_AUTH_METHOD_INTERACTIVE)
            result = try_questions(session, host);
        else if (methods & SSH_AUTH_METHOD_PASSWORD)
            result = try_password(session, host);
    }
    if (result != SSH_AUTH_SUCCESS)
        return error_set(error, "it refused the login; add your key to its authorized_keys, or to your ssh-agent");
    return true;
}

static bool configure(ssh_session session, const Client *client, KnownHosts *known) {
    static struct ssh_callbacks_struct callbacks = {.auth_function = ask_passphrase};
    callbacks.userdata = session;
    ssh_callbacks_init(&callbacks);
    long seconds = (long)((client->timeout_ms + 999) / 1000);
    if (ssh_set_callbacks(session, &callbacks) != SSH_OK)
        return false;
    if (ssh_options_set(session, SSH_OPTIONS_TIMEOUT, &seconds) != SSH_OK)
        return false;
    if (!ssh_config_apply(session, client, known))
        return false;
    return ssh_options_set(session, SSH_OPTIONS_NODELAY, &(int){1}) == SSH_OK;
}

// libssh throws away what a proxy says.
static bool refuse_unreached(ssh_session session, const char *host, Error *error) {
    AUTO_FREE char *cause = string_copy(ssh_get_error(session));
    AUTO_SSH_TEXT char *proxy = NULL;
    if (ssh_options_get(session, SSH_OPTIONS_PROXYCOMMAND, &proxy) == SSH_OK)
        return error_set(error, "cannot connect through its proxy: %s; to see why, run: ssh %s true", cause, host);
    return error_set(error, "cannot connect: %s; check that an SSH server runs there, and its port in ~/.ssh/config",
                     cause);
}

bool client_log_in(ssh_session session, const Client *client, Error *error) {
    AUTO_KNOWN_HOSTS KnownHosts known = {0};
    if (!configure(session, client, &known))
        return error_set(error, "cannot use its name or its entry in ~/.ssh/config%s%s",
                         ssh_get_error(session)[0] ? ": " : "", ssh_get_error(session));
    if (ssh_connect(session) != SSH_OK)
        return refuse_unreached(session, client->host, error);
    ssh_config_finish(session, &known);
    if (!host_key_check(session, &known, client->host, error))
        return false;
    return authenticate(session, client->host, error);
}
