// A ceiling and an organisation's secrets on their way to one host, signed with Ed25519. Messages and the manual call
// it a bundle. envelope_open RUNS AS ROOT, in `fleet accept`.
//
// Its bytes are a heading, the signer's public key, a signature, and then Envelope's members as lib/proto/wire.h's
// fields. The signature is over the heading and the fields.
#pragma once

#include "cli/fleet/signer.h"
#include "lib/base/list.h"
#include "lib/base/sha256.h"

#define AUTO_ENVELOPE AUTO(envelope_free)

enum { ENVELOPE_MAX_BYTES = 8 << 20, ENVELOPE_DIGEST_SIZE = SHA256_HEX_SIZE };

typedef struct {
    uint64_t serial;           // a host accepts none that is lower than its last
    char host[FLEET_KEY_SIZE]; // the public key of the only host that accepts it
    Buffer policy;             // the ceiling file's bytes
    bool has_secrets;          // if not, the host keeps those that it has
    Buffer secrets;            // sealed to `host`
} Envelope;

void envelope_sign(const Envelope *envelope, const Signer *signer, Buffer *bytes);
// Checks the signature against `signers`, and only then parses the fields. Opens no file.
bool envelope_open(const char *bytes, size_t size, const StringList *signers, Envelope *envelope, Error *error);
// SHA-256, as sha256sum prints it. Returns `digest`.
const char *envelope_digest(const Buffer *bytes, char digest[ENVELOPE_DIGEST_SIZE]);
void envelope_free(Envelope *envelope);
