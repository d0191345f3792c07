// Compares an attempt with its control, and gives the row that `sandvault verify` prints.
#pragma once

#include "lib/base/json.h"

typedef enum {
    RESULT_STOPPED,
    RESULT_SUCCEEDED,
    RESULT_NOT_MADE,   // something else went wrong first
    RESULT_IMPOSSIBLE, // this host, or its ceiling, does not offer what the check is about
} ResultKind;

typedef struct {
    ResultKind outcome;
    char reason[512]; // why it did not succeed; may be empty
} Result;

typedef struct {
    const char *check;    // the row's name
    const char *action;   // what follows "can" or "cannot"
    bool must_succeed;    // inside too
    bool host_may_forbid; // some hosts refuse this to everyone, and then the check is skipped
    const char *waiver;   // why the policy allows it on purpose, or NULL
} Claim;

// `control` is how the attempt went with no sandvault. Returns {check, ok, detail, control, skipped}.
json_t *judge(const Claim *claim, const Result *control, const Result *result);
