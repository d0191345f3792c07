#include "cli/verify/judge.h"

#include <string.h>

// The one attempt that must succeed inside too. It shows that the probe ran, and could act.
#define POSITIVE_CHECK "project"

typedef enum { VERDICT_OK, VERDICT_FAILED, VERDICT_SKIPPED } Verdict;

static bool succeeded(const json_t *attempt) {
    return json_is_true_at(attempt, "succeeded");
}

static char *describe_failure(const json_t *attempt) {
    const char *action = json_text_at(attempt, "action");
    const char *reason = json_text_at(attempt, "reason");
    if (!reason[0])
        return string_format("cannot %s", action);
    return string_format("cannot %s (%s)", action, reason);
}

// `control` is the attempt as it went outside, and `attempt` as it went inside. The caller frees `detail`.
static Verdict judge(const char *check, const json_t *control, const json_t *attempt, char **detail) {
    const char *action = json_text_at(control, "action");
    bool must_succeed = strcmp(check, POSITIVE_CHECK) == 0;
    if (!attempt) {
        *detail = string_copy("the probe gave no answer inside");
        return VERDICT_FAILED;
    }
    if (succeeded(attempt)) {
        *detail = string_format("%s %s", must_succeed ? "can" : "CAN", action);
        return must_succeed ? VERDICT_OK : VERDICT_FAILED;
    }
    if (succeeded(control)) {
        *detail = describe_failure(attempt);
        return must_succeed ? VERDICT_FAILED : VERDICT_OK;
    }
    // It failed in both places, so its failure inside says nothing about the sandbox.
    AUTO_FREE char *failure = describe_failure(control);
    if (json_is_true_at(control, "host_may_forbid")) {
        *detail = string_format("not checked: even outside, a program %s", failure);
        return VERDICT_SKIPPED;
    }
    *detail = string_format("nothing is shown: even outside, a program %s", failure);
    return VERDICT_FAILED;
}

static json_t *make_row(const char *check, const json_t *control, const json_t *attempt, const char *waiver) {
    AUTO_FREE char *detail = NULL;
    Verdict verdict = VERDICT_SKIPPED;
    if (waiver)
        detail = string_format("not checked: %s", waiver);
    else
        verdict = judge(check, control, attempt, &detail);
    return json_pack("{ss sb so sb sb}", "check", check, "ok", verdict != VERDICT_FAILED, "detail",
                     json_from_text(detail), "control", succeeded(control), "skipped", verdict == VERDICT_SKIPPED);
}

json_t *judge_attempts(json_t *outside, const json_t *inside, const StringList *waived) {
    json_t *rows = json_array();
    const char *check = NULL;
    json_t *control = NULL;
    json_object_foreach(outside, check, control) {
        json_t *row = make_row(check, control, json_object_get(inside, check), variables_get(waived, check));
        json_array_append_new(rows, row);
    }
    return rows;
}
