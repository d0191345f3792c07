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
// Makes the folder if need be. Returns it, locked against other writers, or -1. Hold it only for a moment.
int secret_store_lock(const SecretStore *store, Error *error);

// A file of the store that a running session reads and rewrites. Root gives the caller's key only before a session
// starts. So such a file has a key of its own, derived from that one, and a session that holds it can open nothing
// else.
typedef struct {
    const SecretStore *store;
    char *name; // has a dot, which no secret's name has
    Buffer key;
} SealedFile;

// The file need not exist.
bool sealed_file_open(const SecretStore *store, const char *name, SealedFile *file, Error *error);
// A missing file is an error with code ENOENT.
bool sealed_file_read(const SealedFile *file, size_t limit, Buffer *plain, Error *error);
// `folder` is from secret_store_lock.
bool sealed_file_write(const SealedFile *file, int folder, const Buffer *plain, Error *error);
void sealed_file_free(SealedFile *file);
