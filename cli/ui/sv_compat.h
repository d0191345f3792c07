// Compatibility with the command lines of webcoyote's `sv`. docs/sv.md says what carries over.
#pragma once

#include "lib/base/list.h"

// For a flag of theirs that we lack, such as "--rebuild": what to do instead. Else NULL.
const char *sv_compat_advice(const char *typed);
// Whether an option may stand before a command that has no use for it.
bool sv_compat_ignores(const char *name);
// The words of SANDVAULT_ARGS, split and unquoted as by a shell, with nothing expanded.
bool sv_compat_default_words(StringList *words, Error *error);
