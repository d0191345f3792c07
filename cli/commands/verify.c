// `sandvault verify`: runs the checks, prints them, and records the result.
#include "cli/client/audit_report.h"
#include "cli/policy/current.h"
#include "cli/ui/output.h"
#include "cli/verify/trial.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

static size_t count_rows(const json_t *rows, const char *key, bool value) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += json_is_true_at(json_array_get(rows, i), key) == value;
    return count;
}

static void print_row(const json_t *row) {
    Colour colour = COLOUR_GREEN;
    const char *verdict = "ok";
    if (json_is_true_at(row, "skipped")) {
        colour = COLOUR_YELLOW;
        verdict = "skip";
    } else if (!json_is_true_at(row, "ok")) {
        colour = COLOUR_RED;
        verdict = "FAIL";
    }
    printf("%s%-6s%s", output_colour(stdout, colour), verdict, output_colour(stdout, COLOUR_NONE));
    output_line(stdout, COLOUR_NONE, "%-17s%s", json_text_at(row, "check"), json_text_at(row, "detail"));
}

static void print_rows(const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++)
        print_row(json_array_get(rows, i));
    size_t failed = count_rows(rows, "ok", false);
    size_t made = count_rows(rows, "skipped", false);
    putchar('\n');
    if (failed)
        output_line(stdout, COLOUR_RED, "%zu of %zu checks failed. Do not rely on this sandbox; see: sandvault doctor",
                    failed, made);
    else
        output_line(stdout, COLOUR_BOLD, "All %zu checks hold. Each attempt succeeded outside the sandbox.", made);
}

static int verify(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    if (!current_policy_load(arguments, &current, error))
        return COMMAND_FAILED;
    AUTO_JSON *rows = trial_run(arguments, &current.loaded, error);
    if (!rows)
        return COMMAND_FAILED;
    bool held = count_rows(rows, "ok", false) == 0;
    // A report would take the record of some checks for that of all.
    if (arguments->words.count == 0)
        audit_report(AUDIT_VERIFY, NULL, current.project,
                     json_pack("{sb so}", "ok", held, "checks", json_deep_copy(rows)));
    if (arguments_has(arguments, "json"))
        output_json(rows);
    else
        print_rows(rows);
    return held ? 0 : STATUS_NO;
}

static const Option verify_options[] = {{"share", 0, "idmap|acl", "check this way of sharing"}, {0}};

const Command command_verify = {
    .name = "verify",
    .usage = "[OPTIONS] [CHECK...]",
    .summary = "prove on this machine, today, that the sandbox holds",
    .details =
        "It sets up decoy files, processes, sockets and servers, and tries each from outside a sandbox and from\n"
        "inside one that has this project's policy. Then it plays an agent that deletes and plants things, and checks\n"
        "undo, apply, the guard and the summary. It uses no real secret and reaches no other host.\n"
        "It exits 1 if a check fails. The result goes in the audit log, unless you name the checks to make.",
    .examples = "sandvault verify\nsandvault verify --share acl --json\nsandvault verify dns broker",
    .maximum_words = SIZE_MAX,
    .options = {current_policy_options, json_options, verify_options, policy_options},
    .run = verify,
};
