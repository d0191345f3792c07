// The policy key `agent`, which makes a preset a command. docs/agents.md describes its members.
#pragma once

#include "lib/policy/policy.h"

// Checks one member of that key's object.
bool agent_check(const char *name, const json_t *value, Error *error);
// Appends the strings of an array, which may be NULL.
void agent_add_words(StringList *words, const json_t *array);
