#include "cli/tools/call.h"

#include <errno.h>
#include <string.h>

#include "cli/client/audit_report.h"
#include "cli/fs/agent_paths.h"
#include "cli/policy/current.h"
#include "cli/tools/schema.h"
#include "cli/tools/tool.h"
#include "cli/ui/output.h"
#include "lib/audit/redact.h"
#include "lib/base/clock.h"
#include "lib/base/encoding.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

const Option tool_options[] = {
    {"directory", 'C', "DIR", "use the tools of this folder's project"},
    {"policy", 0, "FILE", "add a policy file, which may have tools too"},
    {"preset", 0, "NAME", "add a preset"},
    {"read-only", 0, NULL, "let no tool write, whatever its policy says"},
    {"offline", 0, NULL, "let no tool reach the network"},
    {"ephemeral", 0, NULL, "give each call a one-off account and home"},
    {"template", 0, "NAME", "the same, with a home that starts from a template"},
    {"share", 0, "idmap|acl", "how to share the project"},
    ANSWER_NO_REDACT_OPTION,
    {0},
};

void tool_pass_options(const Arguments *arguments, StringList *words) {
    for (size_t i = 0; i < arguments->names.count; i++)
        for (const Option *option = tool_options; option->name; option++)
            if (strcmp(option->name, arguments->names.items[i]) == 0)
                list_adopt(words, string_format("--%s%s%s", option->name, option->value ? "=" : "",
                                                arguments->values.items[i]));
}

bool tool_check_options(const Arguments *arguments, Error *error) {
    AUTO_LIST StringList files = {0};
    arguments_values(arguments, "policy", &files);
    for (size_t i = 0; i < files.count; i++)
        if (agent_paths_is_stream(files.items[i]))
            return error_set(error, "each call reads --policy again, so give a file, not %s", files.items[i]);
    return true;
}

json_t *tools_list(const Arguments *arguments, Error *error) {
    AUTO_CURRENT_POLICY CurrentPolicy current = {0};
    if (!current_policy_load(arguments, &current, error))
        return NULL;
    const RuleList *entries = &current.loaded.policy.tools;
    json_t *rows = json_array();
    for (size_t i = 0; i < entries->count; i++) {
        AUTO_TOOL Tool tool = {0};
        if (tool_read(&entries->items[i], current.project, &tool, error))
            json_array_append_new(rows, tool_describe(&tool));
        else
            output_notice("left out: %s", error->message);
    }
    return rows;
}

typedef struct {
    Session session; // first, so that become_tool can cast the Session to its Call
    const char *name;
    Answer *answer;
    json_t *input;
    Tool tool;
} Call;

static void call_free(Call *call) {
    tool_free(&call->tool);
    json_decref(call->input);
    session_free(&call->session);
}

static bool file_defines_tool(const Call *call, const char *path) {
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, call->session.place.project, &file, &(Error){0}))
        return false;
    return json_object_get(json_object_get(file.source.document, "tools"), call->name) != NULL;
}

static bool refuse_name(const Call *call, Error *error) {
    const LoadedPolicy *loaded = &call->session.loaded;
    for (size_t i = 0; i < loaded->untrusted.count; i++) {
        if (!file_defines_tool(call, loaded->untrusted.items[i]))
            continue;
        error_set(error,
                  "%s is not trusted as it stands, so its tools cannot run; review it with: sandvault policy trust",
                  loaded->untrusted.items[i]);
        return answer_refuse(call->answer, CODE_POLICY_DENIED, error);
    }
    AUTO_LIST StringList names = {0};
    for (size_t i = 0; i < loaded->policy.tools.count; i++)
        list_add(&names, loaded->policy.tools.items[i].text);
    const char *nearest = text_nearest(call->name, &names);
    if (nearest)
        return error_set(error, TOOL_UNKNOWN " '%.64s'; did you mean '%s'?", call->name, nearest);
    return error_set(error, TOOL_UNKNOWN " '%.64s'; see: sandvault tool list", call->name);
}

// The session calls this once its policy is loaded. It gives the session the tool's command, policy and directory.
static bool become_tool(Session *session, Error *error) {
    Call *call = (Call *)session;
    const char *project = session->place.project;
    const Rule *entry = rules_find(&session->loaded.policy.tools, call->name);
    if (!entry)
        return refuse_name(call, error);
    if (!project[0])
        return error_set(error, "a tool runs in a project; go to one, or name it with -C");
    if (!tool_read(entry, project, &call->tool, error))
        return answer_refuse(call->answer, CODE_POLICY_DENIED, error);
    if (!tool_build_command(&call->tool, call->input, project, &session->launch.command, error))
        return answer_refuse(call->answer, error->code == EPERM ? CODE_POLICY_DENIED : CODE_INVALID_INPUT, error);
    bool writes = false;
    if (!tool_restrict_policy(&call->tool, project, &session->loaded, &writes, error))
        return answer_refuse(call->answer, CODE_POLICY_DENIED, error);
    if (session->read_only)
        rules_free(&session->loaded.policy.files.write);
    session->read_only |= !writes;
    call->answer->idempotent = call->tool.idempotent;
    memory_release(&session->place.directory);
    session->place.directory = string_copy(project);
    return true;
}

static json_t *parse(const Buffer *text, size_t flags, const char *what, Error *error) {
    json_error_t why;
    json_t *value = json_loadb(buffer_text(text), text->length, flags | JSON_DECODE_ANY, &why);
    if (value)
        return value;
    if (json_error_code(&why) == json_error_null_character)
        error_set(error, "%s holds a NUL, which no argument can carry", what);
    else if (json_error_code(&why) == json_error_numeric_overflow)
        error_set(error, "%s holds a number that does not fit 64 bits, on line %d; write it as text", what, why.line);
    else
        error_set(error, "%s is not JSON: %s, on line %d", what, why.text, why.line);
    return NULL;
}

static json_t *read_input(const Buffer *bytes, Error *error) {
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode(buffer_text(bytes), bytes->length, &text, error)) {
        error_wrap(error, "the input is not JSON");
        return NULL;
    }
    return parse(&text, JSON_REJECT_DUPLICATES, "the input", error);
}

// It is redacted as text, since some secrets are recognised only by the name that precedes them. Writing it afresh
// first takes away the spacing and the escapes that could hide one.
static json_t *redact_output(const json_t *output) {
    AUTO_FREE char *text = json_dumps(output, JSON_COMPACT | JSON_ENCODE_ANY);
    AUTO_BUFFER Buffer clean = {0};
    redact_append(&clean, text, strlen(text), strlen(text));
    json_t *redacted = parse(&clean, JSON_ALLOW_NUL, "the output", &(Error){0});
    if (!redacted)
        return json_string(REDACTED);
    redact_json(redacted);
    return redacted;
}

// Sets the answer's `output`, if what the tool printed is JSON that fits its output schema.
static bool read_output(const Tool *tool, Answer *answer, Error *error) {
    const Buffer *bytes = &answer->streams[STREAM_OUTPUT];
    AUTO_BUFFER Buffer text = {0};
    if (!encoding_decode(buffer_text(bytes), bytes->length, &text, error))
        return error_wrap(error, "the output is not JSON");
    AUTO_JSON *output = parse(&text, JSON_ALLOW_NUL, "the output", error);
    if (!output)
        return false;
    if (!schema_validate_in_time(tool->output_schema, output, "output", tool_timeout(tool), error))
        return false;
    answer->output = answer->keeps_secrets ? json_incref(output) : redact_output(output);
    answer->is_output_redacted = !json_equal(answer->output, output);
    return true;
}

static void check_output(const Tool *tool, Answer *answer) {
    if (answer_is_truncated(answer, STREAM_OUTPUT)) {
        answer->limit = "output";
        answer_fail(answer, CODE_LIMIT_EXCEEDED, "the output was cut off, so it cannot be checked; raise \"output\"");
        return;
    }
    Error error = {0};
    if (!read_output(tool, answer, &error))
        answer_fail(answer, CODE_TOOL_FAILED, error.message);
}

static void explain_timeout(const Call *call, Answer *answer) {
    AUTO_FREE char *time = units_format_duration(call->session.loaded.policy.limits.time.number);
    AUTO_FREE char *message = string_format("%s did not finish within its timeout of %s", call->name, time);
    answer_fail(answer, CODE_TOOL_TIMEOUT, message);
}

int tool_call(const Arguments *arguments, const char *name, const Buffer *input, const char *parent) {
    AUTO_ANSWER Answer answer = answer_new(arguments);
    AUTO(call_free) Call call = {.session = session_new(arguments), .name = name, .answer = &answer};
    Error error = {0};
    call.session.adjust = become_tool;
    call.session.take_tool_request = tools_take_request;
    call.session.launch.is_tool = true;
    snprintf(call.session.launch.parent, sizeof call.session.launch.parent, "%s", parent);
    call.input = read_input(input, &error);
    if (call.input)
        answer_run(&answer, &call.session);
    else
        answer_refuse(&answer, CODE_INVALID_INPUT, &error);
    if (answer.code == CODE_NONE && call.tool.output_schema)
        check_output(&call.tool, &answer);
    if (answer.code == CODE_TOOL_TIMEOUT)
        explain_timeout(&call, &answer);
    audit_report(AUDIT_TOOL_CALL, answer.session[0] ? answer.session : NULL, call.session.place.project,
                 json_pack("{so sb ss* sI ss*}", "tool", json_from_text(name), "ok", !answer.code, "code",
                           answer_code_name(answer.code), "duration_ms", (json_int_t)(clock_now_ms() - answer.started),
                           "called_by", parent[0] ? parent : NULL));
    return answer_print(&answer);
}
