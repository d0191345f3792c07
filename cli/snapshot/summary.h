// What a person is told of a session's changes when it ends, on standard error.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/snapshot/review.h"

// What a snapshot left out. Says nothing if it left out nothing.
void summary_print_omitted(const WalkReport *report);
// The files changed, as `git diff --stat` would show them.
bool summary_print_changes(const Review *review, const Operation *operation, Error *error);
// Changes that could run code outside, widened permissions and writes through hard links.
void summary_print_flagged(const Review *review);
// The commands that show the changes, and take them back or in.
void summary_print_next(const Review *review, const Operation *operation);
void summary_audit(const Review *review, const Operation *operation, const char *project);
