#include "cli/doctor/assumptions.h"

#include <string.h>

#include "cli/client/service.h"
#include "cli/fs/programs.h"
#include "cli/ui/output.h"
#include "cli/verify/stage.h"
#include "lib/base/embedded.h"
#include "lib/base/status.h"
#include "lib/policy/ceiling.h"

// Each refusal by the ceiling has these words.
#define CEILING_REFUSES "the administrator's"

static bool is_wanted(const Assumption *assumption, const StringList *names) {
    return names->count == 0 || list_contains(names, assumption->check);
}

bool assumptions_have_check(const char *name) {
    for (const Assumption *assumption = platform_assumptions; assumption->check; assumption++)
        if (strcmp(assumption->check, name) == 0)
            return true;
    return false;
}

static int run_script(const Assumption *assumption, Scene *scene, Error *seen) {
    AUTO_FREE char *sandvault = program_find_own("sandvault", seen);
    if (!sandvault)
        return ASSUMPTION_NOT_TRIED;
    if (!assumption->needs_no_account && !stage_open_project(scene->setting->decoys, &(Project){0}, seen))
        return STATUS_REFUSED;
    const StringList *targets = &scene->setting->decoys->targets;
    variables_set(&scene->variables, "SANDVAULT", sandvault);
    variables_set(&scene->variables, "PROGRAMS", LAYOUT_PROGRAMS);
    variables_set(&scene->variables, "HELPER_SOCKET", LAYOUT_SOCKET);
    variables_set(&scene->variables, "DECOY_PORT", variables_get(targets, "tcp-port"));
    variables_set(&scene->variables, "DECOY_IN_TMP", variables_get(targets, "tmp-file"));
    scene->has_terminal = assumption->has_terminal;
    const char *script = embedded_find(platform_assumptions_script)->text;
    if (!scene_run_program(scene, WORDS("/bin/sh", "-c", script, "doctor", assumption->check), seen))
        return STATUS_NO;
    AUTO_FREE char *line = scene->status == 0 ? string_copy("") : scene_last_line(scene);
    error_set(seen, "%s", line);
    return scene->status != 0 && scene_saw(scene, CEILING_REFUSES) ? ASSUMPTION_NOT_TRIED : scene->status;
}

static int run(const Assumption *assumption, const SceneSetting *setting, Error *seen) {
    if (assumption->is_turned_off && assumption->is_turned_off(setting->ceiling, setting->ceiling)) {
        error_set(seen, "the administrator's ceiling turns it off");
        return ASSUMPTION_NOT_TRIED;
    }
    AUTO_SCENE Scene scene = {.setting = setting};
    if (!scene_open(&scene, seen))
        return ASSUMPTION_NOT_TRIED;
    if (assumption->run)
        return assumption->run(&scene, seen);
    return run_script(assumption, &scene, seen);
}

static Finding judge(const Assumption *assumption, int status, const char *seen) {
    Finding finding = {.check = assumption->check, .seen = seen[0] ? string_copy(seen) : NULL};
    if (status == ASSUMPTION_NOT_TRIED) {
        finding.verdict = FINDING_SKIPPED;
    } else if (status == 0) {
        finding.remark = assumption->claim;
    } else {
        finding.verdict = FINDING_FAILED;
        finding.remark = assumption->way_round;
    }
    return finding;
}

// Once `obstacle` has a message, nothing more is tried.
static void try_each(const StringList *names, const SceneSetting *setting, Error *obstacle, Findings *findings) {
    for (const Assumption *each = platform_assumptions; each->check && !stage_is_interrupted(); each++) {
        if (!is_wanted(each, names))
            continue;
        if (obstacle->message[0]) {
            findings_add(findings, judge(each, ASSUMPTION_NOT_TRIED, obstacle->message));
            continue;
        }
        Error seen = {0};
        int status = run(each, setting, &seen);
        findings_add(findings, judge(each, status, seen.message));
        if (each->is_first_step && status == STATUS_REFUSED)
            error_set(obstacle, "no session can start until %s holds", each->check);
    }
}

static bool prepare(Policy *ceiling, Decoys *decoys, Error *obstacle) {
    AUTO_SERVICE Service service = NO_SERVICE;
    if (!service_connect(&service, &(Error){0}))
        return error_set(obstacle, "it needs a helper that answers you");
    if (!ceiling_read(LAYOUT_CEILING, NULL, ceiling, &(Error){0}))
        return error_set(obstacle, "it needs a valid ceiling");
    return stage_set(ceiling, decoys, obstacle);
}

bool assumptions_try(const StringList *names, Findings *findings, Error *error) {
    bool wants_any = false;
    for (const Assumption *each = platform_assumptions; each->check; each++)
        wants_any |= is_wanted(each, names);
    if (!wants_any)
        return true;
    AUTO_POLICY Policy ceiling = {0};
    AUTO_DECOYS Decoys decoys = NO_DECOYS;
    SceneSetting setting = {.decoys = &decoys, .ceiling = &ceiling};
    Error obstacle = {0};
    if (!prepare(&ceiling, &decoys, &obstacle)) {
        try_each(names, &setting, &obstacle, findings);
        return true;
    }
    if (output_has_colour(stderr))
        output_notice("trying this system in throwaway sessions, which takes some seconds");
    try_each(names, &setting, &(Error){0}, findings);
    stage_clear(&decoys);
    if (stage_is_interrupted())
        return error_set(error, "interrupted");
    return true;
}
