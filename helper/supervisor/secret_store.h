// One caller's stored secrets: a file each, sealed with XChaCha20-Poly1305. The seal covers the owner, the name and
// the URL, so a file that is copied, renamed or edited does not open.
#pragma once

#include <stdint.h>

#include "lib/base/list.h"
#include "lib/proto/wire.h"

#define AUTO_STORED_SECRET AUTO(stored_secret_free)

enum { SECRETS_PER_CALLER = 256 };

typedef struct {
    const char *folder; // this caller's alone
    const char *owner;  // differs between two people who had the same uid
    // The file that holds this caller's key, open for reading and writing, and empty at first. It is kept apart, so
    // that neither a copy of the folder nor another caller's supervisor reveals anything.
    int (*open_key)(Error *error);
} SecretStore;

typedef struct {
    const char *url, *value;
    uint64_t saved; // seconds since 1970
    bool is_organisations;
    Message storage; // holds the two texts
} StoredSecret;

// Checks the name, the URL and the value, and replaces any secret of that name.
bool secret_store_set(const SecretStore *store, const char *name, const char *url, const char *value, Error *error);
// For these two, no such secret is an error with code ENOENT.
bool secret_store_get(const SecretStore *store, const char *name, StoredSecret *secret, Error *error);
bool secret_store_remove(const SecretStore *store, const char *name, Error *error);
// Sorted.
void secret_store_names(const SecretStore *store, StringList *names);
void stored_secret_free(StoredSecret *secret);
