// The policy key `agent`, which makes a preset a command. docs/agents.md describes its members.
#pragma once

#include "lib/policy/policy.h"

// Checks one member of that key's object.
bool agent_check(const char *name, const json_t *value, Error *error);
// Checks that several members share: a list of texts, and the name of a file in the home, which may be NULL.
bool agent_check_words(const json_t *value, Error *error);
bool agent_check_home_path(const char *path, Error *error);
// Appends the strings of an array, which may be NULL.
void agent_add_words(StringList *words, const json_t *array);

// In the home: the caller's settings that sandvault-enter is to merge into the agent's own files, at the same paths.
#define AGENT_CARRIED_FOLDER ".local/state/sandvault-enter/carried"
// From the supervisor to sandvault-enter. If the session has the stored login, the first holds that login's profile:
// see lib/proto/login_tokens.h. If the session goes without a login that is stored, the second is set.
#define AGENT_LOGIN_VARIABLE "SANDVAULT_LOGIN"
#define AGENT_LOGIN_UNUSED_VARIABLE "SANDVAULT_LOGIN_UNUSED"
