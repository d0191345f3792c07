// RUNS AS ROOT, but for the two readers: the files in which a host keeps its part in a fleet. Only root can write them.
#pragma once

#include "lib/base/json.h"
#include "lib/proto/fleet_secrets.h"

// The public keys of the operators whom this host trusts, one to a line.
#define FLEET_SIGNERS FLEET_FOLDER "/signers"
// The public half of FLEET_HOST_SEED, for readers who are not root.
#define FLEET_HOST_PUBLIC_KEY FLEET_FOLDER "/host.pub"
// The serial number and the digests of the last envelope that was accepted.
#define FLEET_RECEIPT FLEET_FOLDER "/accepted.json"

// Makes FLEET_FOLDER if need be, and waits for the lock that every change to it needs. -1 on failure.
int fleet_files_lock(Error *error);

// Adds the first word of each line. A missing file has none.
bool fleet_files_read_keys(const char *path, StringList *keys, Error *error);
// Makes `key` the file's only line, unless the file has that key. Sets `changed` if it wrote.
bool fleet_files_set_key(const char *path, const char *key, bool *changed, Error *error);
// The same, but the file's other lines stay.
bool fleet_files_add_key(const char *path, const char *key, bool *changed, Error *error);

// An object with "serial", "bundle" (the envelope's digest) and "policy" (the ceiling's). It is empty if nothing was
// ever accepted, and NULL on failure.
json_t *fleet_files_read_receipt(Error *error);
bool fleet_files_write_receipt(uint64_t serial, const char *envelope_digest, const char *policy_digest, Error *error);
