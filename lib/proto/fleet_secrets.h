// An organisation's secrets: one sealed box (X25519) of names, URLs and values, which only a host's own key opens.
// Root and the supervisor's account can read that key. No caller can.
#pragma once

#include <sodium.h>
#include <sys/types.h>

#include "lib/base/layout.h"
#include "lib/proto/wire.h"

#define FLEET_FOLDER LAYOUT_CONFIG "/fleet"
#define FLEET_HOST_SEED FLEET_FOLDER "/host.key"
#define FLEET_SECRETS FLEET_FOLDER "/secrets"

enum { FLEET_KEY_BYTES = 32, FLEET_KEY_SIZE = 2 * FLEET_KEY_BYTES + 1, FLEET_SECRETS_MAX_BYTES = 4 << 20 };

typedef struct {
    const char *name, *url, *value;
} FleetSecret;

// A file that holds the seed of a key pair.
bool fleet_seed_create(const char *path, mode_t mode, Error *error);
bool fleet_seed_read(const char *path, unsigned char seed[FLEET_KEY_BYTES], Error *error);
// From hexadecimal.
bool fleet_key_parse(const char *text, unsigned char key[FLEET_KEY_BYTES]);
// This host's public key, in hexadecimal.
bool fleet_host_key(char key[FLEET_KEY_SIZE], Error *error);

void fleet_secret_put(Message *secrets, const FleetSecret *secret);
// False at the end. The strings point into the message.
bool fleet_secret_next(Message *secrets, FleetSecret *secret);
bool fleet_secrets_seal(const Message *secrets, const char *host_key, Buffer *box, Error *error);
// Opens a box with this host's key.
bool fleet_secrets_open(const Buffer *box, Message *secrets, Error *error);
// The secrets that this host has been sent, which may be none.
bool fleet_secrets_read(Message *secrets, Error *error);
