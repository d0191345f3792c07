#include "cli/fleet/envelope.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "cli/fs/caller.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"

#define HEADING "sandvault-policy 1\n"

enum { HEADING_SIZE = sizeof HEADING - 1, SIGNATURE_AT = HEADING_SIZE + crypto_sign_PUBLICKEYBYTES };
enum { FIELDS_AT = SIGNATURE_AT + crypto_sign_BYTES };

typedef const unsigned char *Bytes;

bool signer_load(Signer *signer, Error *error) {
    AUTO_FREE char *path = string_format("%s/fleet.key", caller_config_folder());
    if (!caller_make_folders(caller_config_folder(), error))
        return false;
    AUTO_CLOSE int lock = open(caller_config_folder(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    flock(lock, LOCK_EX);
    unsigned char seed[FLEET_KEY_BYTES], key[crypto_sign_PUBLICKEYBYTES];
    struct stat status;
    if (stat(path, &status) != 0 && errno == ENOENT) {
        if (!fleet_seed_create(path, 0600, error))
            return false;
        output_notice("made your fleet's signing key, %s; keep a copy", path);
    } else if (status.st_mode & (S_IRWXG | S_IRWXO)) {
        return error_set(error, "%s is open to others; run: chmod 600 %s", path, path);
    }
    if (!fleet_seed_read(path, seed, error))
        return false;
    crypto_sign_seed_keypair(key, signer->secret, seed);
    memory_wipe(seed, sizeof seed);
    sodium_bin2hex(signer->key, sizeof signer->key, key, sizeof key);
    return true;
}

void signer_wipe(Signer *signer) {
    memory_wipe(signer, sizeof *signer);
}

// The heading keeps a signature from standing for anything else.
static void write_signed_part(const char *fields, size_t size, Buffer *part) {
    buffer_append_text(part, HEADING);
    buffer_append(part, fields, size);
}

void envelope_sign(const Envelope *envelope, const Signer *signer, Buffer *bytes) {
    AUTO_MESSAGE Message fields = {0};
    wire_put_number(&fields, envelope->serial);
    wire_put_text(&fields, envelope->host);
    wire_put_bytes(&fields, envelope->policy.data, envelope->policy.length);
    wire_put_number(&fields, envelope->has_secrets);
    wire_put_bytes(&fields, envelope->secrets.data, envelope->secrets.length);
    AUTO_BUFFER Buffer part = {0};
    write_signed_part(fields.body.data, fields.body.length, &part);
    unsigned char key[crypto_sign_PUBLICKEYBYTES], signature[crypto_sign_BYTES];
    crypto_sign_ed25519_sk_to_pk(key, signer->secret);
    crypto_sign_detached(signature, NULL, (Bytes)part.data, part.length, signer->secret);
    buffer_append_text(bytes, HEADING);
    buffer_append(bytes, key, sizeof key);
    buffer_append(bytes, signature, sizeof signature);
    buffer_append(bytes, fields.body.data, fields.body.length);
}

static void get_buffer(Message *fields, Buffer *buffer) {
    size_t size = 0;
    const void *bytes = wire_get_bytes(fields, &size);
    buffer_append(buffer, bytes, size);
}

bool envelope_open(const char *bytes, size_t size, const StringList *signers, Envelope *envelope, Error *error) {
    if (size < FIELDS_AT || memcmp(bytes, HEADING, HEADING_SIZE) != 0)
        return error_set(error, "this is not a signed bundle; make one with: sandvault fleet push-policy");
    char key[FLEET_KEY_SIZE];
    sodium_bin2hex(key, sizeof key, (Bytes)bytes + HEADING_SIZE, crypto_sign_PUBLICKEYBYTES);
    if (!list_contains(signers, key))
        return error_set(error, "the bundle's signer is not one that this host trusts; as root here, run: "
                                "sandvault fleet join KEY");
    AUTO_BUFFER Buffer part = {0};
    write_signed_part(bytes + FIELDS_AT, size - FIELDS_AT, &part);
    if (crypto_sign_verify_detached((Bytes)bytes + SIGNATURE_AT, (Bytes)part.data, part.length,
                                    (Bytes)bytes + HEADING_SIZE) != 0)
        return error_set(error, "the bundle was altered after it was signed");
    Message fields = {.body = part, .position = HEADING_SIZE};
    envelope->serial = wire_get_number(&fields, INT64_MAX);
    wire_copy_text(&fields, envelope->host, sizeof envelope->host);
    get_buffer(&fields, &envelope->policy);
    envelope->has_secrets = wire_get_number(&fields, 1);
    get_buffer(&fields, &envelope->secrets);
    return wire_finish(&fields, error) || error_set(error, "the bundle is malformed");
}

const char *envelope_digest(const Buffer *bytes, char digest[ENVELOPE_DIGEST_SIZE]) {
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (Bytes)buffer_text(bytes), bytes->length);
    return sodium_bin2hex(digest, ENVELOPE_DIGEST_SIZE, hash, sizeof hash);
}

void envelope_free(Envelope *envelope) {
    buffer_free(&envelope->policy);
    buffer_free(&envelope->secrets);
}
