// The text that stands in for a redacted file: every name in it, and no value that could be a secret.
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/list.h"

// Start one with its first two fields, and end it with redaction_free.
typedef struct {
    StringList known; // texts that the agent has seen, such as the example file. A value that is in one is kept
    const StringList *brokered; // NAME=PLACEHOLDER for the names that are secrets of the session; may be NULL
    Buffer text;                // the stand-in
    StringList secrets;         // the values that it lacks
} Redaction;

// A line that is not an assignment is left out, and so is a comment, since people keep old keys in those.
void redact_dotenv(const char *text, Redaction *redaction);
// False if the text is not JSON.
bool redact_json_text(const char *text, Redaction *redaction);
void redaction_free(Redaction *redaction);
