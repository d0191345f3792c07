// Finds and removes credentials in text, in time proportional to its size. A safety net: a secret with no known shape
// and no telling name beside it passes.
#pragma once

#include "lib/base/json.h"

#define REDACTED "[REDACTED]"

typedef struct {
    size_t start, length;
    const char *kind; // such as "GitHub token"
    bool by_name;     // known only by what stands before it, as in PASSWORD=x, and so less certain
} Credential;

// The first credential that starts at or after `from`. The text may hold any bytes.
bool redact_find(const char *text, size_t size, size_t from, Credential *found);
// Appends `text` to `clean`, with REDACTED for each credential.
void redact_append(Buffer *clean, const char *text, size_t size);
char *redact_text(const char *text);
// Redacts each string in place. An array is also read as a command line, where the word after --token is a secret.
void redact_json(json_t *value);
// Redacts each place in a JSON string where `secret`, which is not empty, stands.
void redact_value(json_t *string, const char *secret);
