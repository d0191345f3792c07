// Changes as a person wants to see them: by file, with git's own files and rebuildable folders folded away.
#pragma once

#include <stdio.h>

#include "cli/snapshot/linediff.h"
#include "cli/snapshot/risk_judge.h"
#include "cli/snapshot/risk_rank.h"
#include "lib/base/json.h"

#define AUTO_REVIEW AUTO(review_free)

enum { REVIEW_MAX_TEXT_BYTES = 8 << 20 };

// Start one as `AUTO_REVIEW Review review = {.setting = ...}`.
typedef struct {
    RiskSetting setting;
    bool is_overlay; // the changes were made in a view of the project
    ObjectStore *store;
    ChangeList changes;              // a folder is here only if it is empty or its mode changed
    Buffer risks;                    // for each of `changes`, its Risk as a byte
    StringList folded;               // such as ".git/: 12 files changed"
    size_t added, modified, deleted; // of `changes`
    const Change **partners;         // for each of `changes`, the other half of its rename, or NULL
} Review;

// Covers what lies at or below `paths`, or everything if there are none. A flagged change is never folded, and with
// `unfolds` nothing is.
bool review_make(ObjectStore *store, const Snapshot *before, const Snapshot *after, const StringList *paths,
                 bool unfolds, Review *review, Error *error);
// Loads and compares both sides. `*remark` is NULL if both are text, and else a few words on why there are no lines.
bool review_read(const Review *review, const Change *change, DiffText *before, DiffText *after, const char **remark,
                 Error *error);
// One of `changes` as people see it, where a deleted file and an added one with the same contents and mode are a
// rename. The addition gets `*source`, which is otherwise NULL, and the deletion returns false.
bool review_get(const Review *review, size_t index, Change *change, const char **source);
// A few words on why one of `changes` is flagged at this rank, or NULL if it is not.
char *review_flag(const Review *review, size_t index, RiskRank rank);
// An array of objects, with "path" and "change" among their keys.
void review_print_json(const Review *review);
void review_free(Review *review);
