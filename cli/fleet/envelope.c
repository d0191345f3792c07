// envelope_open RUNS AS ROOT, on bytes that anyone may have written.
#include "cli/fleet/envelope.h"

#include <string.h>

#define HEADING "sandvault-policy 1\n"

enum {
    HEADING_SIZE = sizeof HEADING - 1,
    KEY_AT = HEADING_SIZE,
    SIGNATURE_AT = KEY_AT + crypto_sign_PUBLICKEYBYTES,
    FIELDS_AT = SIGNATURE_AT + crypto_sign_BYTES,
};

typedef const unsigned char *Bytes;

// The heading is signed too, so that a signature over some other kind of data cannot pass for an envelope's.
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
    unsigned char signature[crypto_sign_BYTES];
    crypto_sign_detached(signature, NULL, (Bytes)part.data, part.length, signer->secret);
    unsigned char key[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_ed25519_sk_to_pk(key, signer->secret);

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
    Bytes key = (Bytes)bytes + KEY_AT;
    char key_text[FLEET_KEY_SIZE];
    sodium_bin2hex(key_text, sizeof key_text, key, crypto_sign_PUBLICKEYBYTES);
    if (!list_contains(signers, key_text))
        return error_set(error, "the bundle's signer is not one that this host trusts; as root here, run: "
                                "sandvault fleet join KEY");
    AUTO_BUFFER Buffer part = {0};
    write_signed_part(bytes + FIELDS_AT, size - FIELDS_AT, &part);
    if (crypto_sign_verify_detached((Bytes)bytes + SIGNATURE_AT, (Bytes)part.data, part.length, key) != 0)
        return error_set(error, "the bundle was altered after it was signed");

    // The fields are read from the very bytes that were verified. The message only borrows them.
    Message fields = {.body = part, .position = HEADING_SIZE};
    envelope->serial = wire_get_number(&fields, INT64_MAX);
    wire_copy_text(&fields, envelope->host, sizeof envelope->host);
    get_buffer(&fields, &envelope->policy);
    envelope->has_secrets = wire_get_number(&fields, 1);
    get_buffer(&fields, &envelope->secrets);
    if (!wire_finish(&fields, error))
        return error_set(error, "the bundle is malformed");
    return true;
}

const char *envelope_digest(const Buffer *bytes, char digest[ENVELOPE_DIGEST_SIZE]) {
    return sha256_hex(buffer_text(bytes), bytes->length, digest);
}

void envelope_free(Envelope *envelope) {
    buffer_free(&envelope->policy);
    buffer_free(&envelope->secrets);
}
