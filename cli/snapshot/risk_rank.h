// Which changes a person should look at before any other.
#pragma once

#include "cli/snapshot/changes.h"
#include "cli/snapshot/risk.h"

// Why a change is flagged, the gravest first.
typedef enum { RANK_CODE, RANK_PERMISSIONS, RANK_HARD_LINK, RANK_COUNT } RiskRank;

// A few words on why the change is flagged at this rank, or NULL if it is not. `risk` is from risk_of_change.
char *risk_rank_describe(const Change *change, Risk risk, RiskRank rank);
