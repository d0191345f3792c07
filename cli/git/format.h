// How a repository names its objects and keeps its refs.
#pragma once

#include "cli/git/config.h"

enum { GIT_SHA1_BYTES = 20, GIT_SHA256_BYTES = 32, GIT_ID_TEXT_BYTES = 2 * GIT_SHA256_BYTES + 1 };

// All zero is git's default: SHA-1, with refs in files.
typedef struct {
    bool is_sha256, is_reftable;
    bool is_partial; // a partial clone, which may lack trees and blobs
} GitFormat;

// From a repository's settings. Fails on a version or an extension that could change what its files mean.
bool git_format_read(const GitConfig *config, GitFormat *format, Error *error);
// Appends the settings that declare the hash and the ref storage.
void git_format_append(const GitFormat *format, Buffer *text);
size_t git_format_id_bytes(const GitFormat *format);
// Whether `text` starts with an object's ID in lower case, and no further hexadecimal digit follows.
bool git_starts_with_id(const char *text, size_t id_bytes);
