// The profile language is not documented, and changes between releases of macOS. One rule that a release does not know
// makes it refuse the whole profile. This finds such rules, and does without them where no wall depends on it.
//
// It takes the text as lib/seatbelt and policies/seatbelt write it: each rule starts a line with "(".
#pragma once

#include "lib/base/list.h"

// Whether Seatbelt would accept a profile. It must leave the caller unconfined.
typedef bool SeatbeltTrial(const char *text, const void *context);

// The profile without the rules that end in the comment "; optional". Those are known to be refused by some release.
char *seatbelt_without_optional(const char *text);
// The profile without each allow rule that is refused, and without any kind of modifier that is refused on a denial.
// Adds a sentence to `warnings` for each. It stops at a denial that is itself refused, or after too many rules, and
// Seatbelt then refuses the result too.
char *seatbelt_without_refused(const char *text, SeatbeltTrial *accepts, const void *context, StringList *warnings);
