// Whether a change could make the caller's own tools run code: by its name (risk.h), by what leads to it
// (risk_watch.h), by where it leads, and for git's files by what it holds.
#pragma once

#include "cli/snapshot/risk_watch.h"

#define AUTO_RISK_JUDGE AUTO(risk_judge_free)

// What judging needs to know beyond the snapshots.
typedef struct {
    const char *project;       // its real path; if it is NULL, every absolute link counts as leading out
    const StringList *on_path; // as search_path_find gave it when the session started; may be NULL
    bool needs_apply;          // the changes were made in a view or on a remote host, and only `apply` brings them here
} RiskSetting;

// It points into itself, so it must stay where it is.
typedef struct {
    RiskSetting setting;
    RiskTree before, after;
    RiskTree now; // the project in which the changes take effect
    RiskWatch watch;
} RiskJudge;

// For the changes between two snapshots. The caller's present PATH counts too.
void risk_judge_snapshots(RiskJudge *judge, const RiskSetting *setting, ObjectStore *store, const Snapshot *before,
                          const Snapshot *after, const Snapshot *now);
// For changes that have been made in the open folder. The caller tells the watch of each link that it finds.
void risk_judge_folder(RiskJudge *judge, const RiskSetting *setting, int folder);
// Only the kinds and the new mode are read from the entries.
Risk risk_of_change(RiskJudge *judge, const char *path, const Entry *before, const Entry *after);
void risk_judge_free(RiskJudge *judge);
