#include "cli/tools/check.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/preset.h"
#include "cli/project/name.h"
#include "cli/project/project.h"
#include "cli/tools/schema.h"
#include "cli/ui/output.h"
#include "lib/audit/redact.h"
#include "lib/base/path.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const char *const levels[] = {[LEVEL_NOTE] = "note", [LEVEL_WARNING] = "warning", [LEVEL_ERROR] = "error"};

void check_find(Check *check, Level level, const char *subject, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = redact_text(message);
    check->failed |= level == LEVEL_ERROR;
    json_array_append_new(check->findings, json_pack("{ss so so}", "level", levels[level], "subject",
                                                     json_from_text(subject), "message", json_from_text(clean)));
}

uint64_t check_limit(const Policy *policy, const PolicyKey *key) {
    const Setting *setting = key_setting(key, policy);
    if (setting == &policy->limits.memory)
        return setting_or_default(setting, policy_default_memory());
    if (setting == &policy->limits.processes)
        return setting_or_default(setting, POLICY_DEFAULT_PROCESSES);
    if (setting == &policy->limits.output)
        return setting_or_default(setting, POLICY_DEFAULT_OUTPUT);
    return setting_or_default(setting, UINT64_MAX);
}

static void check_free(Check *check) {
    for (size_t i = 0; i < check->count; i++)
        tool_free(&check->tools[i]);
    free(check->tools);
    policy_free(&check->base);
    policy_free(&check->policy);
    policy_file_free(&check->file);
    json_t *parts[] = {check->findings, check->budget, check->changes, check->dry_runs};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        json_decref(parts[i]);
}

static bool is_interpreter(const char *word) {
    static const char *const interpreters[] = {"sh", "bash", "dash", "zsh", "python", "node", "perl", "ruby"};
    for (size_t i = 0; i < COUNT_OF(interpreters); i++)
        if (text_starts_with(path_name(word), interpreters[i]))
            return true;
    return false;
}

// Warns of a placeholder in the word after `sh -c` or `node -e`, which is read as a program.
static void check_scripts(Check *check, const Tool *tool) {
    bool follows_interpreter = false;
    for (size_t i = 1; i < json_array_size(tool->command); i++) {
        const char *before = json_string_value(json_array_get(tool->command, i - 1));
        follows_interpreter |= is_interpreter(before);
        bool follows_script_option = before[0] == '-' && (text_ends_with(before, "c") || text_ends_with(before, "e"));
        if (!follows_interpreter || !follows_script_option)
            continue;
        AUTO_FREE char *name = NULL;
        if (tool_find_placeholder(tool, json_string_value(json_array_get(tool->command, i)), &name))
            check_find(check, LEVEL_WARNING, tool->name, "{%s} is run as code; pass it as a word after the script",
                       name);
    }
}

static void check_tool(Check *check, const Tool *tool) {
    const struct {
        bool missing;
        const char *what;
    } needs[] = {
        {!tool->input, "schema: add \"input\", which is {\"type\": \"object\"} if it takes nothing"},
        {!tool->owner[strspn(tool->owner, " \t")], "owner: add \"owner\", naming who answers for it"},
        {!tool->timeout_ms, "timeout: add \"timeout\", such as \"30s\""},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (needs[i].missing)
            check_find(check, LEVEL_ERROR, tool->name, "it has no %s", needs[i].what);
    if (!tool->description[0])
        check_find(check, LEVEL_WARNING, tool->name, "it has no description, which is how a model chooses a tool");
    Error error = {0};
    if (tool->example && !schema_validate(tool->input, tool->example, "example", &error))
        check_find(check, LEVEL_ERROR, tool->name, "%s", error.message);
    const RuleList *variables[] = {&tool->policy.env.pass, &tool->policy.env.set};
    for (size_t list = 0; list < COUNT_OF(variables); list++)
        for (size_t i = 0; i < variables[list]->count; i++)
            if (tool_withholds_variable(variables[list]->items[i].text))
                check_find(check, LEVEL_ERROR, tool->name, "%s is never given to a tool; use \"secrets\" instead",
                           variables[list]->items[i].text);
    check_scripts(check, tool);
}

static json_t *show_time(uint64_t milliseconds) {
    if (milliseconds == 0)
        return json_null();
    AUTO_FREE char *text = units_format_duration(milliseconds);
    return json_string(text);
}

// Each time limit must be reached before the one around it, or its own error is never seen. 0 is no limit.
static const char *find_budget_fault(uint64_t http, uint64_t timeout, uint64_t fuse, uint64_t session) {
    if (http > timeout)
        return "its timeout is shorter than one request's deadline, workflow.http";
    if (fuse && timeout > fuse)
        return "its timeout is longer than the fuse, workflow.fuse";
    if (session && timeout > session)
        return "its timeout is longer than limits.time";
    return NULL;
}

static void check_budget(Check *check, const Tool *tool) {
    const Policy *policy = &check->policy;
    uint64_t http = tool_uses_network(tool) ? policy->workflow.http.number : 0;
    uint64_t timeout = tool_timeout(tool);
    uint64_t fuse = policy->workflow.fuse.number;
    const char *fault = find_budget_fault(http, timeout, fuse, policy->limits.time.number);
    if (fault)
        check_find(check, LEVEL_ERROR, tool->name, "%s", fault);
    if (tool_uses_network(tool) && !http)
        check_find(check, LEVEL_WARNING, tool->name, "it uses the network, and workflow.http sets no deadline");
    json_array_append_new(check->budget,
                          json_pack("{ss so so so sb}", "tool", tool->name, "http", show_time(http), "timeout",
                                    show_time(timeout), "fuse", show_time(fuse), "fits", !fault));
}

static bool read_manifest(Check *check, const char *path, Error *error) {
    if (!policy_file_read(path, check->project, &check->file, error))
        return false;
    if (!policy_add_base(&check->base, error))
        return false;
    if (!policy_add_base(&check->policy, error))
        return false;
    const Source *source = &check->file.source;
    return source_apply(source, &check->policy, (Layer){LAYER_PROJECT, source->name}, NULL, error);
}

// A missing preset is only a warning, since it may be installed where the tools run, and not here.
static void check_presets(Check *check) {
    const json_t *names = json_object_get(check->file.source.document, "extends");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        AUTO_POLICY_FILE PolicyFile file = {0};
        Error error = {0};
        if (!preset_read(name, check->project, &file, &error))
            check_find(check, LEVEL_WARNING, "extends", "%s", error.message);
    }
}

static void check_tools(Check *check) {
    const RuleList *entries = &check->policy.tools;
    check->tools = memory_allocate(entries->count + 1, sizeof *check->tools);
    for (size_t i = 0; i < entries->count; i++) {
        const Rule *entry = &entries->items[i];
        AUTO_TOOL Tool tool = {0};
        Error error = {0};
        if (!tool_read(entry, check->project, &tool, &error)) {
            source_locate(&check->file.source, &error);
            check_find(check, LEVEL_ERROR, entry->text, "%s", error.message);
            continue;
        }
        check_tool(check, &tool);
        check_budget(check, &tool);
        check->tools[check->count++] = tool;
        tool = (Tool){0}; // the check owns it now
    }
    if (entries->count && !check->policy.workflow.fuse.present)
        check_find(check, LEVEL_WARNING, "workflow", "there is no fuse; set workflow.fuse, such as \"10m\"");
}

static void print_table(const Check *check, const char *title, const json_t *rows, const char *const *keys) {
    if (json_array_size(rows) == 0)
        return;
    output_line(stdout, COLOUR_BOLD, "%s", title);
    output_rows(check->arguments, rows, keys, "");
    putchar('\n');
}

static void print_report(const Check *check) {
    print_table(check, "Time budget", check->budget, (const char *[]){"tool", "http", "timeout", "fuse", "fits", NULL});
    print_table(check, "Since the base", check->changes, (const char *[]){"subject", "change", "detail", NULL});
    if (arguments_has(check->arguments, "base") && json_array_size(check->changes) == 0)
        puts("Nothing is new or widened since the base.\n");
    print_table(check, "Dry runs", check->dry_runs, (const char *[]){"tool", "result", "summary", NULL});
    for (size_t i = 0; i < json_array_size(check->findings); i++) {
        const json_t *finding = json_array_get(check->findings, i);
        const char *level = json_text_at(finding, "level");
        output_line(stdout, strcmp(level, levels[LEVEL_ERROR]) == 0 ? COLOUR_RED : COLOUR_YELLOW, "%s: %s: %s", level,
                    json_text_at(finding, "subject"), json_text_at(finding, "message"));
    }
    size_t count = check->policy.tools.count;
    output_line(stdout, check->failed ? COLOUR_RED : COLOUR_GREEN, "%s: %zu tool%s checked.",
                check->failed ? "Failed" : "Passed", count, count == 1 ? "" : "s");
}

// What is wrong with the manifest goes in the report. This fails only if a check could not be done.
static bool check_manifest(Check *check, Error *error) {
    const char *named = arguments_word(check->arguments, 0);
    AUTO_FREE char *path =
        named ? caller_make_absolute(named) : string_format("%s/" PROJECT_POLICY_NAME, check->project);
    if (!read_manifest(check, path, error)) {
        check_find(check, LEVEL_ERROR, path_name(path), "%s", error->message);
        return true;
    }
    check_presets(check);
    check_tools(check);
    if (!check_credentials(check, error))
        return false;
    const char *base = arguments_value(check->arguments, "base");
    if (base && !check_changes(check, base, error))
        return false;
    if (arguments_has(check->arguments, "dry-run"))
        return check_dry_runs(check, error);
    return true;
}

int check_run(const Arguments *arguments, Error *error) {
    AUTO_PLACE Place place = {0};
    if (!place_find(&(ProjectList){0}, arguments_value(arguments, "directory"), &place, error))
        return COMMAND_FAILED;
    if (arguments_has(arguments, "fail-on-widening") && !arguments_value(arguments, "base")) {
        error_set(error, "--fail-on-widening needs --base FILE");
        return COMMAND_FAILED;
    }
    // Outside any project, the working directory stands in for one.
    AUTO_FREE char *directory = place.project[0] ? NULL : realpath(".", NULL);
    AUTO(check_free)
    Check check = {
        .arguments = arguments,
        .project = directory ? directory : place.project,
        .findings = json_array(),
        .budget = json_array(),
        .changes = json_array(),
        .dry_runs = json_array(),
    };
    if (!check_manifest(&check, error))
        return COMMAND_FAILED;
    AUTO_JSON *report = json_pack("{sb sO sO sO sO}", "ok", !check.failed, "findings", check.findings, "budget",
                                  check.budget, "changes", check.changes, "dry_runs", check.dry_runs);
    if (arguments_has(arguments, "json"))
        output_json(report);
    else
        print_report(&check);
    return check.failed ? STATUS_NO : 0;
}
