// A ceiling and an organisation's secrets on their way to one host, signed with Ed25519.
//
// It is a heading, the signer's key, a signature over the heading and all that follows, and then lib/proto/wire.h's
// fields.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/fleet_secrets.h"

#define AUTO_ENVELOPE AUTO(envelope_free)

enum { ENVELOPE_MAX_BYTES = 8 << 20, ENVELOPE_DIGEST_SIZE = 2 * crypto_hash_sha256_BYTES + 1 };

typedef struct {
    unsigned char secret[crypto_sign_SECRETKEYBYTES];
    char key[FLEET_KEY_SIZE]; // the public one, in hexadecimal
} Signer;

typedef struct {
    uint64_t serial;           // a host takes none lower than its last
    char host[FLEET_KEY_SIZE]; // the key of the only host that takes it
    Buffer policy;             // the file's bytes
    bool has_secrets;          // if not, the host keeps those that it has
    Buffer secrets;            // sealed to `host`
} Envelope;

// The caller's key, which is made on first use.
bool signer_load(Signer *signer, Error *error);
void signer_wipe(Signer *signer);

void envelope_sign(const Envelope *envelope, const Signer *signer, Buffer *bytes);
// Reads nothing but `bytes`, and nothing of them past the signature unless one of `signers` made it.
bool envelope_open(const char *bytes, size_t size, const StringList *signers, Envelope *envelope, Error *error);
// SHA-256, as sha256sum prints it. Returns `digest`.
const char *envelope_digest(const Buffer *bytes, char digest[ENVELOPE_DIGEST_SIZE]);
void envelope_free(Envelope *envelope);
