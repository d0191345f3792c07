#include "cli/verify/judge.h"

typedef enum { VERDICT_OK, VERDICT_FAILED, VERDICT_SKIPPED } Verdict;

static char *describe_failure(const Claim *claim, const Result *result) {
    if (!result->reason[0])
        return string_format("cannot %s", claim->action);
    return string_format("cannot %s (%s)", claim->action, result->reason);
}

// The caller frees `detail`.
static Verdict decide(const Claim *claim, const Result *control, const Result *result, char **detail) {
    if (claim->waiver || result->outcome == RESULT_IMPOSSIBLE) {
        *detail = string_format("not checked: %s", claim->waiver ? claim->waiver : result->reason);
        return VERDICT_SKIPPED;
    }
    if (result->outcome == RESULT_NOT_MADE) {
        *detail = string_format("nothing is shown: %s", result->reason);
        return VERDICT_FAILED;
    }
    if (result->outcome == RESULT_SUCCEEDED) {
        *detail = string_format("%s %s", claim->must_succeed ? "can" : "CAN", claim->action);
        return claim->must_succeed ? VERDICT_OK : VERDICT_FAILED;
    }
    if (control->outcome == RESULT_SUCCEEDED) {
        *detail = describe_failure(claim, result);
        return claim->must_succeed ? VERDICT_FAILED : VERDICT_OK;
    }
    // It failed in both places, so its failure inside says nothing about the sandbox.
    AUTO_FREE char *failure = describe_failure(claim, control);
    if (claim->host_may_forbid && control->outcome == RESULT_STOPPED) {
        *detail = string_format("not checked: even outside, a program %s", failure);
        return VERDICT_SKIPPED;
    }
    *detail = string_format("nothing is shown: even outside, a program %s", failure);
    return VERDICT_FAILED;
}

json_t *judge(const Claim *claim, const Result *control, const Result *result) {
    AUTO_FREE char *detail = NULL;
    Verdict verdict = decide(claim, control, result, &detail);
    return json_pack("{ss sb so sb sb}", "check", claim->check, "ok", verdict != VERDICT_FAILED, "detail",
                     json_from_text(detail), "control", control->outcome == RESULT_SUCCEEDED, "skipped",
                     verdict == VERDICT_SKIPPED);
}
