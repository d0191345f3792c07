// A review as `git diff --stat` would show it.
#pragma once

#include "cli/snapshot/review.h"

// Lists the first `max_rows` changes, and the totals. Coloured if `terminal`, where `stream` ends up, takes colour.
bool diffstat_print(const Review *review, FILE *stream, FILE *terminal, size_t max_rows, Error *error);
