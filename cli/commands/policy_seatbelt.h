// `policy show --seatbelt`, which works on Linux too.
#pragma once

#include "cli/policy/current.h"

// Prints the profile that a session here would have on macOS, with its parameters. Takes over what `here` has loaded.
bool seatbelt_show(const Arguments *arguments, CurrentPolicy *current, Error *error);
