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

static void print_rows(const json_t *rows) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        bool ok = json_is_true_at(row, "ok"), skipped = json_is_true_at(row, "skipped");
        printf("%s%-6s%s",
               output_colour(stdout, skipped ? COLOUR_YELLOW
                                     : ok    ? COLOUR_GREEN
                                             : COLOUR_RED),
               skipped ? "skip"
               : ok    ? "ok"
                       : "FAIL",
               output_colour(stdout, COLOUR_NONE));
        output_line(stdout, COLOUR_NONE, "%-17s%s", json_text_at(row, "check"), json_text_at(row, "detail"));
    }
    size_t failed = count_rows(rows, "ok", false), made = count_rows(rows, "skipped", false);
    putchar('\n');
    if (failed)
        output_line(stdout, COLOUR_RED, "%zu of %zu checks failed. Do not rely on this sandbox; see: sandvault doctor",
                    failed, made);
    else
        output_line(stdout, COLOUR_BOLD, "All %zu checks hold. Each attempt succeeded outside the sandbox.", made);
}

static int verify(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy here = {0};
    AUTO_JSON *rows = current_policy_load(arguments, &here, error) ? trial_run(arguments, &here.loaded, error) : NULL;
    if (!rows)
        return COMMAND_FAILED;
    bool held = count_rows(rows, "ok", false) == 0;
    audit_report(AUDIT_VERIFY, NULL, here.project, json_pack("{sb so}", "ok", held, "checks", json_deep_copy(rows)));
    if (arguments_has(arguments, "json"))
        output_json(rows);
    else
        print_rows(rows);
    return held ? 0 : STATUS_NO;
}

static const Option verify_options[] = {{"share", 0, "idmap|acl", "check this way of sharing"}, {0}};

const Command command_verify = {
    .name = "verify",
    .usage = "[OPTIONS]",
    .summary = "prove on this machine, today, that the sandbox holds",
    .details =
        "It sets up decoy files, processes, sockets and servers, and tries each from outside a sandbox and from\n"
        "inside one that has this project's policy. It uses no real secret and reaches no other host.\n"
        "It exits 1 if a check fails. The result goes in the audit log.",
    .examples = "sandvault verify\nsandvault verify --share acl --json",
    .options = {current_policy_options, json_options, verify_options, policy_options},
    .run = verify,
};
