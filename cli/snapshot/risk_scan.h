// Flagging risky changes in a folder that has no snapshot. Before the session, a short scan notes the risky files at
// the top. After it, a scan of the whole folder compares those, and judges the rest by their times of change.
#pragma once

#include "cli/git/scan_cache.h"
#include "cli/snapshot/risk.h"
#include "lib/base/json.h"

// Fill the first group of fields, and leave the rest zero.
typedef struct {
    const char *path;    // the folder's real path
    int folder;          // open
    bool only_programs;  // it is no project, so only what is on PATH counts
    bool has_new_acls;   // its files' times have only just been moved
    ScanCache *listings; // from native_list, by real path. A folder that has not changed since is not listed again

    StringList on_path;
    int64_t started; // as a file's time of change
    json_t *stamps;  // for each risky path, what a change would alter
    json_t *listed;  // the folders that were looked at whole
} RiskScan;

void risk_scan_begin(RiskScan *scan);
// Sets each risky path that has changed to its Risk in the object `changed`. Adds to `unchecked` each folder that may
// have changed and could not be looked at, or "." if there were too many files.
void risk_scan_end(const RiskScan *scan, json_t *changed, StringList *unchecked);
void risk_scan_free(RiskScan *scan);
