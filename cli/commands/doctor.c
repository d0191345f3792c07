// `sandvault doctor`: checks the installation and the system, and with --report adds what a bug report needs.
#include "cli/doctor/assumptions.h"
#include "cli/doctor/installation.h"
#include "cli/doctor/report.h"
#include "cli/ui/output.h"
#include "lib/base/status.h"

static bool check_names(const StringList *names, Error *error) {
    for (size_t i = 0; i < names->count; i++)
        if (!installation_has_check(names->items[i]) && !assumptions_have_check(names->items[i]))
            return error_set(error, "there is no check called %s; `sandvault doctor` names them all", names->items[i]);
    return true;
}

static int doctor(const Arguments *arguments, Error *error) {
    const StringList *names = &arguments->words;
    if (!check_names(names, error))
        return COMMAND_FAILED;
    AUTO_JSON *report = arguments_has(arguments, "report") ? report_gather(arguments) : NULL;
    AUTO_FINDINGS Findings findings = {0};
    installation_check(names, &findings);
    if (!arguments_has(arguments, "quick") && !assumptions_try(names, &findings, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = findings_to_json(&findings, report != NULL);
    if (report)
        json_object_set(report, "checks", rows);
    if (arguments_has(arguments, "json"))
        output_json(report ? report : rows);
    else if (report)
        report_print(report);
    else
        findings_print(rows);
    return findings_have_failure(&findings) ? STATUS_NO : 0;
}

static const Option doctor_options[] = {
    {"report", 0, NULL, "add what a bug report needs, with no secret"},
    {"quick", 0, NULL, "check only the installation, and start no session"},
    {0},
};

const Command command_doctor = {
    .name = "doctor",
    .usage = "[OPTIONS] [CHECK...]",
    .summary = "check the installation, and name the fix for each missing piece",
    .details = "On a Mac it also tries what sandvault assumes of macOS, in a project that it removes afterwards, and\n"
               "names the way round whatever fails. It exits 1 if a check fails.",
    .examples = "sandvault doctor\nsandvault doctor --json\nsandvault doctor --report",
    .maximum_words = SIZE_MAX,
    .options = {json_options, doctor_options},
    .run = doctor,
};
