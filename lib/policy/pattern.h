// gitignore patterns. Matching takes one path component at a time, so a walk pays once for each name and knows when
// to stop descending.
#pragma once

#include "lib/base/list.h"

enum { PATTERN_MAX_BYTES = 1024, PATTERN_MAX_PARTS = 60 };

typedef struct {
    StringList parts;  // each matches one component, but "**", which matches any number
    bool negated;      // began with "!"
    bool folders_only; // ended with "/"
    bool anchored;     // had a slash before its end; if not, the first part is "**"
} Pattern;

// Bit N is set if part N may match the next component, and the bit after the last part's if the whole pattern has
// matched. 0 means that nothing here or below can match.
typedef uint64_t PatternState;

bool pattern_parse(const char *text, Pattern *pattern, Error *error);
void pattern_free(Pattern *pattern);

PatternState pattern_start(const Pattern *pattern);
PatternState pattern_step(const Pattern *pattern, PatternState state, const char *name);
// Whether the components so far match.
bool pattern_accepts(const Pattern *pattern, PatternState state, bool is_folder);
// Whether something below them could.
bool pattern_continues(const Pattern *pattern, PatternState state);
// Whether a relative path itself matches, whatever `negated` says. What lies in a matching folder does not.
bool pattern_matches(const Pattern *pattern, const char *path, bool is_folder);
