// The walls: the probe's attempts, made once as the caller and once in a session with the project's policy. To add one,
// see helper/inside/probe/attempt.h, and decoys.c for what it is aimed at.
#pragma once

#include "cli/policy/load.h"
#include "cli/verify/decoys.h"

// Adds a row for each. It fails if the probe could not be run. `loaded` is changed.
bool walls_check(const Arguments *arguments, LoadedPolicy *loaded, Decoys *decoys, json_t *rows, Error *error);
