// The auditor's report: one HTML page that loads nothing and runs no script.
#pragma once

#include "cli/audit/filter.h"
#include "cli/client/evidence.h"

// Verifies and reads each piece of evidence in one pass, and writes the page to `path` ("-" for standard output).
// A broken chain is no failure: the page says so at its top. Returns an array of the verdicts, or NULL.
json_t *report_write(const Evidence *evidence, size_t count, const Filter *filter, const char *path, Error *error);
