// Flagging risky changes in a session that has no snapshot. A bounded scan, before and after, looks at the files near
// the top of the project that could make the caller's own tools run code.
#pragma once

#include "lib/base/list.h"

#define AUTO_RISK_SCAN AUTO(risk_scan_free)

// Start one as `RiskScan scan = {0}`, and the second of a pair as `{&first}`.
typedef struct RiskScan {
    const struct RiskScan *earlier;
    StringList paths;                 // relative to the project
    StringList stamps;                // for each, what a change would alter
    StringList searched, passed_over; // the paths that were, and were not, searched for a nested repository
    int64_t top_changed;              // the top folder's time of change
    size_t looked_at;
} RiskScan;

void risk_scan_take(int project, RiskScan *scan);
// Adds the paths of `after` that are new or changed since `before`.
void risk_scan_compare(const RiskScan *before, const RiskScan *after, StringList *changed);
void risk_scan_free(RiskScan *scan);
