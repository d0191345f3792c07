// Finds credentials in text, in time proportional to its size. A safety net: a secret with no known shape and no
// telling name beside it passes. Replacing what is found never breaks JSON.
#pragma once

#include "lib/base/memory.h"

#define REDACTED "[REDACTED]"

typedef struct {
    size_t start, length;
    const char *kind;  // such as "GitHub token"
    bool by_name;      // known only by what stands before it, as in PASSWORD=x, and so less certain
    const char *quote; // for a bare number in JSON, what must stand on each side of any text in its place; else NULL
} Credential;

// Start one as `CredentialSearch search = {.text = text, .size = size}`. The text may hold any bytes.
typedef struct {
    const char *text;
    size_t size;
    size_t at;         // where the search goes on
    size_t resume;     // the end of the last credential
    size_t string_end; // the offset of the quote that closes the string in which `at` lies; else at most `at`
    size_t escaped;    // the offset of the last character that followed a backslash in a string
} CredentialSearch;

bool credentials_next(CredentialSearch *search, Credential *found);
// The first credential that starts at or after `from`.
bool credentials_find(const char *text, size_t size, size_t from, Credential *found);
// Whether a name, such as "DB_PASSWORD" or "--token", is one that a secret goes by.
bool credentials_are_named(const char *name, size_t length);
