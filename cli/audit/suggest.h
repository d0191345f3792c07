// From a session's denials to the least that a policy would have to add.
#pragma once

#include "cli/audit/denials.h"
#include "cli/policy/load.h"

// A policy document with one exact rule for each denial that `loaded` would still give and could lift. `notes` gets a
// line for each that it leaves out, and for each rule that deserves a second look.
json_t *suggest_addition(const Denials *denials, const LoadedPolicy *loaded, StringList *notes);
