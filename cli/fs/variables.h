// Taking out of an environment whatever leads to an agent's files. Programs load code by too many variables to list
// them, so each is judged by the paths in its value.
#pragma once

#include "lib/base/list.h"

// Whether a command line, or other text, has the absolute path of something that an agent could have written.
bool variables_name_agents_file(const char *text, Error *why);
// Copies an environment. A search path loses its relative entries and those that an agent could write, and any other
// variable that names an agent's file is left out.
void variables_clean(const char *const *environment, StringList *clean);
// The same, but only for the variables by which the C library loads code. The rest are copied as they are.
void variables_clean_for_loader(const char *const *environment, StringList *clean);
