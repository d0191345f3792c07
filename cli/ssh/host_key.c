#include "cli/ssh/host_key.h"

#include <strings.h>

#include "lib/base/prompt.h"

static void release_key(ssh_key *key) {
    ssh_key_free(*key);
}

static char *describe(ssh_key key) {
    unsigned char *hash = NULL;
    size_t size = 0;
    if (ssh_get_publickey_hash(key, SSH_PUBLICKEY_HASH_SHA256, &hash, &size) != 0)
        return string_copy("unreadable");
    AUTO_SSH_TEXT char *fingerprint = ssh_get_fingerprint_hash(SSH_PUBLICKEY_HASH_SHA256, hash, size);
    ssh_clean_pubkey_hash(&hash);
    return string_format("%s %s", ssh_key_type_to_char(ssh_key_type(key)), fingerprint ? fingerprint : "");
}

static bool confirm(const char *host, const char *key, Error *error) {
    AUTO_FREE char *question = string_format(
        "sandvault: %s is not in your known_hosts. Its key is %s.\nTrust it and go on (yes/no)? ", host, key);
    AUTO_BUFFER Buffer answer = {0};
    bool answered = prompt_on_terminal(question, true, &answer);
    if (!answered || strcasecmp(buffer_text(&answer), "yes") != 0)
        return error_set(error, "its host key (%s) is unknown; check it, and confirm it once with ssh on a terminal",
                         key);
    return true;
}

bool host_key_check(ssh_session session, const KnownHosts *known, const char *host, Error *error) {
    AUTO(release_key) ssh_key key = NULL;
    if (ssh_get_server_publickey(session, &key) != SSH_OK)
        return error_set(error, "it showed no host key");
    AUTO_SSH_TEXT char *encoded = NULL;
    if (ssh_pki_export_pubkey_base64(key, &encoded) != SSH_OK)
        return error_set(error, "it showed no host key");
    AUTO_FREE char *described = describe(key);
    AUTO_FREE char *shown = string_format("%s %s", ssh_key_type_to_char(ssh_key_type(key)), encoded);
    if (list_contains(&known->revoked, shown))
        return error_set(error, "its host key (%s) is marked as revoked in known_hosts", described);
    if (list_contains(known->keys.count ? &known->keys : &known->portless, shown))
        return true;
    if (known->keys.count > 0)
        return error_set(error,
                         "its host key has changed, to %s, and someone may be intercepting the connection. If the "
                         "change is real, remove the old key with: ssh-keygen -R '%s'",
                         described, known->name);
    if (!confirm(host, described, error))
        return false;
    return known_hosts_add(known, shown, error);
}
