// The operator's Ed25519 key, with which envelopes are signed.
#pragma once

#include "lib/proto/fleet_secrets.h"

#define AUTO_SIGNER AUTO(signer_wipe)

typedef struct {
    unsigned char secret[crypto_sign_SECRETKEYBYTES];
    char key[FLEET_KEY_SIZE]; // the public one, in hexadecimal
} Signer;

// Reads the caller's key, which is made on first use.
bool signer_load(Signer *signer, Error *error);
void signer_wipe(Signer *signer);
