// The policy key `agent`, which makes a preset a command. docs/agents.md describes its members.
#pragma once

#include "lib/policy/policy.h"

// Checks one member of that key's object.
bool agent_check(const char *name, const json_t *value, Error *error);
// Appends the strings of an array, which may be NULL.
void agent_add_words(StringList *words, const json_t *array);

// In the home: the caller's settings that sandvault-enter is to merge into the agent's own files, at the same paths.
#define AGENT_CARRIED_FOLDER ".local/state/sandvault-enter/carried"
