// What `sandvault doctor` found, a row for each check.
#pragma once

#include "lib/base/json.h"

#define AUTO_FINDINGS AUTO(findings_free)

typedef enum { FINDING_OK, FINDING_FAILED, FINDING_SKIPPED } Verdict;

typedef struct {
    const char *check;
    Verdict verdict;
    char *seen;         // from this host, so a report shows only part of it; may be NULL
    const char *remark; // our own words, such as the way round; may be NULL
} Finding;

typedef struct {
    Finding *items;
    size_t count;
} Findings;

// Takes `finding.seen` over.
void findings_add(Findings *findings, Finding finding);
bool findings_have_failure(const Findings *findings);
// An array of {check, ok, detail, skipped}. As in `verify`, a check that was skipped is ok.
json_t *findings_to_json(const Findings *findings, bool for_report);
// The same as a table.
void findings_print(const json_t *rows);
void findings_free(Findings *findings);
