#include "lib/proto/fleet_secrets.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/text.h"

#define SEED_HEADING "sandvault-seed 1 "
#define BOX_HEADING "sandvault-secrets 1\n"

enum { BOX_HEADING_SIZE = sizeof BOX_HEADING - 1 };

typedef struct {
    unsigned char seed[FLEET_KEY_BYTES]; // kept here so that it is wiped with the keys
    unsigned char public_key[crypto_box_PUBLICKEYBYTES];
    unsigned char secret_key[crypto_box_SECRETKEYBYTES];
} KeyPair;

static void key_pair_wipe(KeyPair *pair) {
    memory_wipe(pair, sizeof *pair);
}

bool fleet_key_parse(const char *text, unsigned char key[FLEET_KEY_BYTES]) {
    // Every use of a key starts by parsing one, so libsodium is started here.
    if (sodium_init() < 0)
        return false;
    if (strlen(text) != FLEET_KEY_SIZE - 1)
        return false;
    return sodium_hex2bin(key, FLEET_KEY_BYTES, text, FLEET_KEY_SIZE - 1, NULL, NULL, NULL) == 0;
}

bool fleet_seed_create(const char *path, mode_t mode, Error *error) {
    unsigned char seed[FLEET_KEY_BYTES];
    AUTO_BUFFER Buffer text = {0};
    if (sodium_init() < 0)
        return error_set(error, "cannot start libsodium");
    randombytes_buf(seed, sizeof seed);
    buffer_append_text(&text, SEED_HEADING);
    sodium_bin2hex(buffer_reserve(&text, FLEET_KEY_SIZE), FLEET_KEY_SIZE, seed, sizeof seed);
    buffer_commit(&text, FLEET_KEY_SIZE - 1);
    buffer_append_text(&text, "\n");
    memory_wipe(seed, sizeof seed);
    return file_replace(AT_FDCWD, path, text.data, text.length, mode, error);
}

bool fleet_seed_read(const char *path, unsigned char seed[FLEET_KEY_BYTES], Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!file_read(AT_FDCWD, path, 2 * FLEET_KEY_SIZE, &text, error))
        return false;
    char *line = strstr(buffer_text(&text), SEED_HEADING);
    if (!line)
        return error_set(error, "%s is damaged", path);
    line[strcspn(line, "\r\n")] = '\0';
    if (!fleet_key_parse(line + strlen(SEED_HEADING), seed))
        return error_set(error, "%s is damaged", path);
    return true;
}

static bool read_host_pair(KeyPair *pair, Error *error) {
    if (!fleet_seed_read(FLEET_HOST_SEED, pair->seed, error))
        return false;
    if (crypto_box_seed_keypair(pair->public_key, pair->secret_key, pair->seed) != 0)
        return error_set(error, "cannot make a key from %s", FLEET_HOST_SEED);
    return true;
}

bool fleet_host_key(char key[FLEET_KEY_SIZE], Error *error) {
    AUTO(key_pair_wipe) KeyPair pair;
    if (!read_host_pair(&pair, error))
        return false;
    sodium_bin2hex(key, FLEET_KEY_SIZE, pair.public_key, sizeof pair.public_key);
    return true;
}

void fleet_secret_put(Message *secrets, const FleetSecret *secret) {
    wire_put_text(secrets, secret->name);
    wire_put_text(secrets, secret->url);
    wire_put_text(secrets, secret->value);
}

bool fleet_secret_next(Message *secrets, FleetSecret *secret) {
    if (!wire_has_more(secrets))
        return false;
    secret->name = wire_get_text(secrets);
    secret->url = wire_get_text(secrets);
    secret->value = wire_get_text(secrets);
    return !secrets->malformed;
}

bool fleet_secrets_seal(const Message *secrets, const char *host_key, Buffer *box, Error *error) {
    unsigned char key[FLEET_KEY_BYTES];
    if (!fleet_key_parse(host_key, key))
        return error_set(error, "the host's key is not valid");
    buffer_append_text(box, BOX_HEADING);
    size_t size = secrets->body.length + crypto_box_SEALBYTES;
    unsigned char *sealed = (unsigned char *)buffer_reserve(box, size);
    // This fails only for a weak key.
    if (crypto_box_seal(sealed, (const unsigned char *)buffer_text(&secrets->body), secrets->body.length, key) != 0)
        return error_set(error, "the host's key is not valid");
    buffer_commit(box, size);
    return true;
}

static bool unseal(const Buffer *box, const KeyPair *pair, Buffer *plain) {
    if (box->length < BOX_HEADING_SIZE + crypto_box_SEALBYTES || !text_starts_with(box->data, BOX_HEADING))
        return false;
    const unsigned char *sealed = (const unsigned char *)box->data + BOX_HEADING_SIZE;
    size_t size = box->length - BOX_HEADING_SIZE;
    unsigned char *opened = (unsigned char *)buffer_reserve(plain, size);
    if (crypto_box_seal_open(opened, sealed, size, pair->public_key, pair->secret_key) != 0)
        return false;
    buffer_commit(plain, size - crypto_box_SEALBYTES);
    return true;
}

bool fleet_secrets_open(const Buffer *box, Message *secrets, Error *error) {
    AUTO(key_pair_wipe) KeyPair pair;
    if (!read_host_pair(&pair, error))
        return false;
    if (!unseal(box, &pair, &secrets->body))
        return error_set(error, "the organisation's secrets are damaged, or sealed to another host; push them again");
    return true;
}

bool fleet_secrets_read(Message *secrets, Error *error) {
    AUTO_BUFFER Buffer box = {0};
    if (!file_read(AT_FDCWD, FLEET_SECRETS, FLEET_SECRETS_MAX_BYTES, &box, error))
        return error->code == ENOENT;
    return fleet_secrets_open(&box, secrets, error);
}
