// `sandvault tool`: list, call and check the tools of a project's manifest.
#include "cli/tools/tool.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/tools/call.h"
#include "cli/tools/check.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/encoding.h"
#include "lib/base/file.h"
#include "lib/base/status.h"

static json_t *list_from_inside(Error *error) {
    AUTO_JSON *listing = tools_ask_outside(NULL, &(Buffer){0}, error);
    if (json_object_get(listing, "error"))
        error_set(error, "%s", json_text_at(listing, "error"));
    return json_incref(json_object_get(listing, "tools"));
}

static int list(const Arguments *arguments, Error *error) {
    AUTO_JSON *rows = tools_are_outside() ? list_from_inside(error) : tools_list(arguments, error);
    if (!rows)
        return COMMAND_FAILED;
    output_rows(arguments, rows, (const char *[]){"name", "owner", "timeout", "description", NULL},
                "There are no tools here. They go under \"tools\" in a trusted " PROJECT_POLICY_NAME ".");
    return 0;
}

// `given` is the value of --input: JSON, "@FILE", "-" for standard input, or NULL.
static bool read_input(const char *given, Buffer *input, Error *error) {
    if (!given)
        given = "{}";
    if (strcmp(given, "-") != 0 && given[0] != '@') {
        buffer_append_text(input, given);
        return true;
    }
    AUTO_CLOSE int fd = given[0] == '@' ? agent_paths_open_input(given + 1, error) : dup(STDIN_FILENO);
    if (fd < 0)
        return given[0] == '@' ? false : error_errno(error, "cannot read the standard input");
    AUTO_BUFFER Buffer bytes = {0};
    if (!file_read_descriptor(fd, TOOL_MAX_INPUT_BYTES, &bytes, error))
        return error_wrap(error, "the input");
    if (!encoding_decode(buffer_text(&bytes), bytes.length, input, error))
        return error_wrap(error, "the input");
    if (input->length > TOOL_MAX_INPUT_BYTES)
        return error_set(error, "the input is over the limit of 1M as UTF-8");
    buffer_append_text(input, "\n");
    encoding_unify_line_ends(input);
    return true;
}

static int print_refusal(Answer *refusal, AnswerCode otherwise, const Error *error) {
    answer_take_refusal(refusal, otherwise, error);
    return answer_print(refusal);
}

static int call_from_inside(const Arguments *arguments, const Buffer *input, Error *error) {
    AUTO_ANSWER Answer refusal = answer_new(NULL);
    if (!tools_check_inside(arguments, error))
        return print_refusal(&refusal, CODE_POLICY_DENIED, error);
    AUTO_JSON *answer = tools_ask_outside(arguments_word(arguments, 0), input, error);
    if (!answer)
        return print_refusal(&refusal, CODE_TOOL_FAILED, error);
    json_dumpf(answer, stdout, JSON_ENSURE_ASCII);
    putchar('\n');
    int status = (int)json_integer_at(answer, "exit");
    if (status != 0)
        return status;
    return json_is_true_at(answer, "ok") ? 0 : STATUS_NO;
}

static int call(const Arguments *arguments, Error *error) {
    AUTO_BUFFER Buffer input = {0};
    if (!read_input(arguments_value(arguments, "input"), &input, error))
        return answer_misuse(arguments, error);
    if (tools_are_outside())
        return call_from_inside(arguments, &input, error);
    return tool_call(arguments, arguments_word(arguments, 0), &input, "");
}

static const Command command_list = {
    .name = "list",
    .usage = "[OPTIONS]",
    .summary = "list the project's tools",
    .examples = "sandvault tool list\nsandvault tool list --json",
    .options = {json_options, tool_options},
    .run = list,
};

static const Option call_options[] = {
    {"input", 'i', "JSON", "the input: an object, @FILE, or - for standard input; by default {}"},
    {0},
};

static const Command command_call = {
    .name = "call",
    .usage = "[OPTIONS] NAME [--input JSON]",
    .summary = "run a tool in a sandbox of its own, and print one JSON answer",
    .details = "The project is read-only and the network off, unless the tool's own policy says otherwise.\n"
               "It also works inside a sandbox. The exit status is 0 only if the answer is ok.",
    .examples = "sandvault tool call search --input '{\"text\": \"main\", \"path\": \"src\"}'\n"
                "sandvault tool call test --ephemeral --input @input.json",
    .options = {call_options, tool_options, json_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .run = call,
    .misused = answer_misuse,
};

static const Option check_options[] = {
    {"directory", 'C', "DIR", "check this folder's project"},
    {"base", 0, "FILE", "list what is new or widened since this earlier manifest"},
    {"fail-on-widening", 0, NULL, "and fail if anything is"},
    {"dry-run", 0, NULL, "run each tool's example in a synthetic workspace, and show where it wrote"},
    {"template", 0, "NAME", "scan this template alone, and start the dry runs from it"},
    {"scan", 0, "PATH", "scan another file or folder for credentials"},
    {0},
};

static const Command command_check = {
    .name = "check",
    .usage = "[OPTIONS] [FILE]",
    .summary = "check a manifest of tools, as a gate in CI",
    .details =
        "Every tool needs a schema, an owner and a timeout that fits the budget, and neither the manifest nor a\n"
        "template may hold a credential. It exits 1 otherwise. It needs no trust, and no helper but for --dry-run.",
    .examples = "sandvault tool check\nsandvault tool check --dry-run --base <(git show main:.sandvault.json)",
    .options = {check_options, json_options},
    .maximum_words = 1,
    .run = check_run,
};

static const Command command_serve = {
    .name = "serve",
    .usage = "ID",
    .summary = "answer one request from inside a session, on standard input and output",
    .examples = "sandvault tool serve 3f9c0a1b2c3d",
    .options = {tool_options},
    .minimum_words = 1,
    .maximum_words = 1,
    .is_hidden = true,
    .run = tools_serve_request,
};

const Command command_tool = {
    .name = "tool",
    .usage = "COMMAND",
    .summary = "list, call or check the tools in the project's manifest",
    .examples = "sandvault tool list\nsandvault tool call search --input '{\"text\": \"main\", \"path\": \".\"}'\n"
                "sandvault tool check --dry-run",
    .subcommands = (const Command *const[]){&command_list, &command_call, &command_check, &command_serve, NULL},
};
