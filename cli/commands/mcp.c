// `sandvault mcp`: a Model Context Protocol server for the project's tools. Each call runs a `sandvault tool call` or
// `sandvault run --json` of its own. So each reads the manifest afresh, and killing that process ends its session.
#include <stdlib.h>
#include <string.h>

#include "cli/mcp/local.h"
#include "cli/policy/current.h"
#include "cli/project/name.h"
#include "cli/tools/call.h"
#include "cli/tools/schema.h"
#include "cli/tools/tool.h"
#include "lib/base/layout.h"
#include "lib/base/text.h"

#define SHELL_TOOL "shell"
#define SHELL_SCHEMA                                                                                                   \
    "{\"type\": \"object\", \"required\": [\"command\"], \"additionalProperties\": false, \"properties\": {"           \
    "\"command\": {\"type\": \"string\", \"maxLength\": 30000, \"description\": \"A command line for /bin/sh\"},"      \
    "\"timeout\": {\"type\": \"number\", \"minimum\": 0.001, \"description\": \"Seconds, up to the server's "          \
    "limit\"}}}"

enum { DEFAULT_SHELL_TIMEOUT_MS = 120000 };

// The newest first.
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

static const Arguments *server_arguments;
static uint64_t shell_timeout_ms = DEFAULT_SHELL_TIMEOUT_MS;

static void initialize(Request *request) {
    const char *version = versions[0];
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (strcmp(json_text_at(request->params, "protocolVersion"), versions[i]) == 0)
            version = versions[i];
    rpc_succeed(request, json_pack("{ss s{s{}} s{ss ss}}", "protocolVersion", version, "capabilities", "tools",
                                   "serverInfo", "name", "sandvault", "version", SANDVAULT_VERSION));
}

static void ping(Request *request) {
    rpc_succeed(request, json_object());
}

static void run_self(Request *request, const char *words, void (*on_end)(Job *job)) {
    job_name_self(&request->job, words);
    tool_pass_options(server_arguments, &request->job.command);
    request->job.keeps_errors = true;
    request->job.on_end = on_end;
    rpc_enqueue(request);
}

static json_t *parse_output(const Job *job) {
    return json_loadb(buffer_text(&job->output), job->output.length, JSON_ALLOW_NUL, NULL);
}

static json_t *describe_tool(const json_t *row) {
    return json_pack("{sO sO sO s{sb sO sO}}", "name", json_object_get(row, "name"), "description",
                     json_object_get(row, "description"), "inputSchema", json_object_get(row, "input"), "annotations",
                     "readOnlyHint", json_is_false(json_object_get(row, "writes")), "idempotentHint",
                     json_object_get(row, "idempotent"), "openWorldHint", json_object_get(row, "network"));
}

static bool is_shell(const char *name) {
    return arguments_has(server_arguments, "shell") && strcmp(name, SHELL_TOOL) == 0;
}

static void finish_list(Job *job) {
    AUTO_JSON *rows = parse_output(job);
    if (!rows) {
        rpc_fail(job->context, RPC_INTERNAL, "the tools cannot be listed; `sandvault tool list` says why");
        return;
    }
    json_t *tools = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (!is_shell(json_text_at(json_array_get(rows, i), "name")))
            json_array_append_new(tools, describe_tool(json_array_get(rows, i)));
    if (is_shell(SHELL_TOOL))
        json_array_append_new(tools, json_pack("{ss ss so}", "name", SHELL_TOOL, "description",
                                               "Run a shell command in the project's sandbox.", "inputSchema",
                                               json_loads(SHELL_SCHEMA, 0, NULL)));
    rpc_succeed(job->context, json_pack("{so}", "tools", tools));
}

static void list_tools(Request *request) {
    run_self(request, "tool list --json", finish_list);
}

static json_t *wrap_answer(json_t *answer) {
    AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);
    return json_pack("{s[{ss ss}] sb so}", "content", "type", "text", "text", text, "isError",
                     !json_is_true_at(answer, "ok"), "structuredContent", answer);
}

static void finish_call(Job *job) {
    AUTO_JSON *answer = parse_output(job);
    const char *message = json_text_at(json_object_get(answer, "error"), "message");
    if (!answer)
        rpc_fail(job->context, RPC_INTERNAL, "the call was killed before it could answer");
    else if (text_starts_with(message, TOOL_UNKNOWN))
        rpc_fail(job->context, RPC_PARAMS, message);
    else
        rpc_succeed(job->context, wrap_answer(json_incref(answer)));
}

// The code with which to refuse the call, or CODE_NONE.
static AnswerCode check_shell_call(const json_t *input, Error *error) {
    AUTO_JSON *schema = json_loads(SHELL_SCHEMA, 0, NULL);
    if (!schema_validate(schema, input, "input", error))
        return CODE_INVALID_INPUT;
    const json_t *command = json_object_get(input, "command");
    if (strlen(json_string_value(command)) != json_string_length(command)) {
        error_set(error, "the command holds a NUL");
        return CODE_INVALID_INPUT;
    }
    if (tools_are_outside() && !tools_check_inside(server_arguments, error))
        return CODE_POLICY_DENIED;
    return CODE_NONE;
}

// The policy's limits.time, or UINT64_MAX. A policy that cannot be loaded is left for `run` to report.
static uint64_t find_time_limit(void) {
    if (tools_are_outside())
        return UINT64_MAX;
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    Error error = {0};
    if (!current_policy_find(server_arguments, &current, &error))
        return UINT64_MAX;
    PolicyRequest request = {.project = current.project, .arguments = server_arguments};
    if (!policy_load(&request, &current.loaded, &error))
        return UINT64_MAX;
    const Setting *time = &current.loaded.policy.limits.time;
    return time->present ? time->number : UINT64_MAX;
}

// The result is passed as --timeout, which would override the policy's limit, or be refused if above the ceiling's.
static uint64_t choose_timeout(const json_t *input) {
    uint64_t limit = find_time_limit();
    if (limit > shell_timeout_ms)
        limit = shell_timeout_ms;
    double wanted = json_number_value(json_object_get(input, "timeout")) * 1000;
    return wanted >= 1 && wanted < (double)limit ? (uint64_t)wanted : limit;
}

static void call_shell(Request *request, const json_t *input) {
    Error error = {0};
    AnswerCode refusal = check_shell_call(input, &error);
    if (refusal) {
        AUTO_ANSWER Answer answer = answer_new(NULL);
        answer_refuse(&answer, refusal, &error);
        rpc_succeed(request, wrap_answer(answer_to_json(&answer)));
        return;
    }
    uint64_t timeout_ms = choose_timeout(input);
    StringList *command = &request->job.command;
    if (tools_are_outside()) {
        local_run(request, timeout_ms, arguments_has(server_arguments, "no-redact"), wrap_answer);
    } else {
        run_self(request, "run --json", finish_call);
        list_adopt(command, string_format("--timeout=%jums", (uintmax_t)timeout_ms));
    }
    list_split(command, "/bin/sh -c --", ' ');
    list_add(command, json_text_at(input, "command"));
}

static void call_tool(Request *request) {
    const json_t *name = json_object_get(request->params, "name");
    const json_t *arguments = json_object_get(request->params, "arguments");
    AUTO_JSON *input = arguments && !json_is_null(arguments) ? json_incref((json_t *)arguments) : json_object();
    if (!json_is_string(name) || !name_is_plain(json_string_value(name))) {
        rpc_fail(request, RPC_PARAMS, TOOL_UNKNOWN " of that name");
    } else if (is_shell(json_string_value(name))) {
        call_shell(request, input);
    } else {
        AUTO_FREE char *text = json_dumps(input, JSON_COMPACT | JSON_ENCODE_ANY);
        buffer_append_text(&request->job.input, text);
        run_self(request, "tool call --input -", finish_call);
        list_add(&request->job.command, json_string_value(name));
    }
}

static int serve(const Arguments *arguments, Error *error) {
    static const RpcMethod methods[] = {
        {"initialize", initialize},         {"ping", ping},
        {"tools/list", list_tools},         {"tools/call", call_tool},
        {"sandvault/run", local_serve_run}, {0},
    };
    if (!arguments_duration(arguments, "shell-timeout", &shell_timeout_ms, error))
        return COMMAND_FAILED;
    if (!tool_check_options(arguments, error))
        return COMMAND_FAILED;
    server_arguments = arguments;
    rpc_serve(methods);
    return 0;
}

static const Option mcp_options[] = {
    {"shell", 0, NULL, "also offer a tool named shell, which runs any command in the project's sandbox"},
    {"shell-timeout", 0, "TIME", "the longest that such a command may take; by default 2m"},
    {0},
};

const Command command_mcp = {
    .name = "mcp",
    .usage = "[OPTIONS]",
    .summary = "serve the project's tools to an MCP client, on standard input and output",
    .details = "Calls run at the same time, each in a sandbox of its own, and can be cancelled.",
    .examples = "claude mcp add tools -- sandvault mcp -C ~/code/app\nsandvault mcp --shell --ephemeral",
    .options = {mcp_options, tool_options},
    .run = serve,
};
