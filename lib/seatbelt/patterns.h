// hide, show and protect as Seatbelt filters. A profile cannot change once it is applied, so it holds the patterns
// themselves, and a file that appears later is hidden or protected from its first moment.
//
// The filters follow lib/policy/files.h. A filter cannot always tell at which folder of a path each pattern matched,
// and where that would decide, it denies. docs/macos.md lists those cases.
#pragma once

#include "lib/policy/files.h"
#include "lib/seatbelt/profile.h"

// A filter for what one pattern of `rules` matches, and for all that lies in it. The pattern must not be a negation.
char *seatbelt_match(Seatbelt *profile, const FileRules *rules, const FileMatcher *matcher);
// A filter for what the show patterns of one track, the caller's or the ceiling's, take back from its hide patterns.
char *seatbelt_shown(Seatbelt *profile, const FileRules *rules, int track);
// Whether a pattern of files.redact could match a path that this one does.
bool seatbelt_may_be_redacted(const FileRules *rules, const FileMatcher *matcher);
