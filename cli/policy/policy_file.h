// One policy file on disk, and whether the caller trusts it.
#pragma once

#include "lib/base/sha256.h"
#include "lib/policy/source.h"

#define AUTO_POLICY_FILE AUTO(policy_file_free)

typedef enum {
    TRUST_NOT_NEEDED, // no agent could have written it
    TRUST_GIVEN,
    TRUST_NEVER_GIVEN,
    TRUST_OUTDATED, // given to other contents
} Trust;

typedef struct {
    Source source; // its name is the file's absolute path
    Buffer bytes;  // as they were read, unless it is built in
    Trust trust;
    char hash[SHA256_HEX_SIZE]; // of `bytes`, before any decoding; empty if trust is not needed
} PolicyFile;

// `project` may be NULL, and counts as written by agents from now on. A missing file is an error with code ENOENT.
bool policy_file_read(const char *path, const char *project, PolicyFile *file, Error *error);
// Reads whatever the path opens, a pipe included, and asks for no trust.
bool policy_file_read_stream(const char *path, PolicyFile *file, Error *error);
bool policy_file_is_trusted(const PolicyFile *file);
// Stores the hash of what was read, so that a change made while the person was deciding is not trusted.
bool policy_file_trust(const PolicyFile *file, Error *error);
// Forgets the trust in a file, which need not exist any more.
bool policy_file_distrust(const char *path, Error *error);
// After a project's folder has moved: each trusted file in it stays so, if it has not changed and means what it did.
void policy_file_move_trust(const char *from, const char *to);
void policy_file_free(PolicyFile *file);
