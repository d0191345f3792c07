#include "cli/verify/scenario.h"

#include <errno.h>
#include <stdio.h>

#include "cli/verify/judge.h"

static Result result_of_failure(const Error *error) {
    Result result = {.outcome = error->code == ENOTSUP ? RESULT_IMPOSSIBLE : RESULT_NOT_MADE};
    snprintf(result.reason, sizeof result.reason, "%.*s", (int)sizeof result.reason - 1, error->message);
    return result;
}

static Result play(const Scenario *scenario, const SceneSetting *setting, bool is_control) {
    AUTO_SCENE Scene scene = {.setting = setting, .is_control = is_control};
    Error error = {0};
    if (!scene_open(&scene, &error))
        return result_of_failure(&error);
    if (!scenario->play(&scene, &error))
        return result_of_failure(&error);
    Result result = {.outcome = scene.is_harmed ? RESULT_SUCCEEDED : RESULT_STOPPED};
    snprintf(result.reason, sizeof result.reason, "%s", scene.refusal);
    return result;
}

json_t *scenario_check(const Scenario *scenario, const SceneSetting *setting) {
    Result control = play(scenario, setting, true);
    Result result = play(scenario, setting, false);
    Claim claim = {.check = scenario->check, .action = scenario->action, .host_may_forbid = scenario->host_may_forbid};
    return judge(&claim, &control, &result);
}
