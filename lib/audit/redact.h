// Replacing the credentials that credentials.h finds.
#pragma once

#include "lib/audit/credentials.h"
#include "lib/base/json.h"

// Appends what stands in place of a credential.
void redact_append_mark(Buffer *clean, const Credential *credential);
// Appends the first `shown` bytes of `text`, with each credential that starts there replaced. The rest is read only to
// see a credential whole. Returns whether there was one.
bool redact_append(Buffer *clean, const char *text, size_t size, size_t shown);
char *redact_text(const char *text);
// Redacts each string in place. An array is also read as a command line, where the word after --token is a secret.
void redact_json(json_t *value);
// Redacts each place in a JSON string where `secret`, which is not empty, stands.
void redact_value(json_t *string, const char *secret);
