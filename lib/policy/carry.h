// The policy's key "carry": for each tool, which of the caller's settings are copied inside. docs/settings.md describes
// an entry's members, and cli/carry follows them.
#pragma once

#include "lib/base/json.h"

// The preset that every session has, after the base.
#define CARRY_PRESET "settings"

typedef enum {
    // Of one file, whose fields are judged one by one.
    CARRY_LINES,
    CARRY_INI,
    CARRY_YARNRC,
    CARRY_PROPERTIES,
    CARRY_JSON,
    CARRY_TOML,
    CARRY_YAML,
    CARRY_XML,
    CARRY_GIT,
    // Of any files, which are searched for credentials.
    CARRY_FILES,
    CARRY_CONVERSATIONS,
    CARRY_FORMATS,
} CarryFormat;

// For the table of keys.
bool carry_check(const char *name, const json_t *value, Error *error);
// Of an entry that has been checked.
CarryFormat carry_format(const json_t *entry);
// Adds the words of a member that is a text or a list of texts, each of which may hold several with blanks between.
void carry_add_words(StringList *words, const json_t *entry, const char *member);
