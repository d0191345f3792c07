// Which changes a person should look at before any other.
#pragma once

#include "cli/snapshot/changes.h"
#include "cli/snapshot/risk.h"

// Why a change is flagged, the gravest first.
typedef enum { RANK_CODE, RANK_PERMISSIONS, RANK_HARD_LINK, RANK_COUNT } RiskRank;

// How the change could make the caller's own tools run code, judging a git configuration by its keys.
Risk risk_of_change(ObjectStore *store, const char *path, const Entry *before, const Entry *after);
// A few words on why the change is flagged at this rank, or NULL if it is not.
char *risk_rank_describe(ObjectStore *store, const Change *change, RiskRank rank);
