// Doctor's checks on the installation. They change nothing, and need no root.
#pragma once

#include "cli/doctor/finding.h"

bool installation_has_check(const char *name);
// Makes the checks that `names` has, or all if it is empty.
void installation_check(const StringList *names, Findings *findings);
