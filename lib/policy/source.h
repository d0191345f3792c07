// Reads JSON as people write it and editors save it: with comments, trailing commas, any line ending, and any encoding
// that lib/base/encoding.h takes.
#pragma once

#include "lib/policy/policy.h"

#define AUTO_SOURCE AUTO(source_free)
#define SOURCE_BASE "base"
#define SOURCE_PRESETS "policies/presets"

enum { SOURCE_MAX_BYTES = 1 << 20, SOURCE_MAX_DEPTH = 32 };

typedef struct {
    char *name;       // for messages
    Buffer text;      // UTF-8, with the comments blanked and every line where it was
    json_t *document; // {} for a file with nothing in it
    bool empty;       // it holds nothing but spaces and comments
} Source;

// An error reads "NAME:LINE: cause". A key that is given twice is an error.
bool source_parse(const char *name, const char *bytes, size_t size, Source *source, Error *error);
// A missing file is an error with code ENOENT.
bool source_read(const char *path, Source *source, Error *error);
// A preset that is compiled in, or SOURCE_BASE. Any other name is an error with code ENOENT.
bool source_built_in(const char *name, Source *source, Error *error);
// Parses those that every session has, for a caller that is waiting anyway. source_built_in then hands them out.
void source_read_ahead(void);
// Puts "NAME:LINE: " before an error that starts with a place, such as "network.allow[2]: ". Returns false.
bool source_locate(const Source *source, Error *error);
// policy_add_document, with errors located.
bool source_apply(const Source *source, Policy *policy, Layer layer, StringList *ignored, Error *error);
void source_free(Source *source);

// The first layer of every policy.
bool policy_add_base(Policy *policy, Error *error);
