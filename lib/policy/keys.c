#include "lib/policy/keys.h"

#include <ctype.h>
#include <string.h>

#include "lib/policy/agent.h"
#include "lib/policy/carry.h"
#include "lib/policy/git_remote.h"
#include "lib/policy/pattern.h"
#include "lib/policy/request.h"

#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum { MIN_PLACEHOLDER_BYTES = 8 };

static bool is_made_of(const char *text, const char *characters) {
    return text[0] && !text[strspn(text, characters)];
}

bool key_check_variable(const char *text, const json_t *value, Error *error) {
    if (is_made_of(text, LOWER_CASE UPPER_CASE DIGITS "_") && !isdigit((unsigned char)text[0]))
        return true;
    // What follows an equals sign may be a secret.
    return error_set(error, "'%.*s%s' is not a variable's name: letters, digits and _, with no digit first",
                     (int)strcspn(text, "="), text, strchr(text, '=') ? "=..." : "");
}

bool key_check_url(const char *text, const json_t *value, Error *error) {
    return base_url_parse(text, &(BaseUrl){0}, error);
}

bool secret_check_value(const char *value, Error *error) {
    if (!value[0] || strlen(value) > SECRET_MAX_BYTES)
        return error_set(error, "the value must have 1 to %d bytes", SECRET_MAX_BYTES);
    for (const char *at = value; *at; at++)
        if (iscntrl((unsigned char)*at))
            return error_set(error, "the value holds a line break or a control, which no HTTP header can carry");
    return true;
}

static bool check_assignment(const char *text, const json_t *value, Error *error) {
    if (!key_check_variable(text, value, error))
        return false;
    if (!json_is_string(value))
        return error_set(error, "must be text, in double quotes");
    return true;
}

static bool check_pattern(const char *text, const json_t *value, Error *error) {
    AUTO(pattern_free) Pattern pattern = {0};
    return pattern_parse(text, &pattern, error);
}

static bool check_preset(const char *text, const json_t *value, Error *error) {
    if (!is_made_of(text, LOWER_CASE UPPER_CASE DIGITS "_-") || !isalnum((unsigned char)text[0]))
        return error_set(error, "'%s' is not a preset's name: letters, digits, - and _", text);
    return true;
}

static bool check_object(const char *text, const json_t *value, Error *error) {
    if (!json_is_object(value))
        return error_set(error, "must be an object, in { }");
    return true;
}

static bool check_request(const char *text, const json_t *value, Error *error) {
    size_t method_length = text[0] == '*' ? 1 : strspn(text, UPPER_CASE);
    bool has_method = method_length > 0 && text[method_length] == ' ';
    const char *path = has_method ? text + method_length + 1 : text;
    if (path[0] != '/' || strpbrk(path, " \t\r\n"))
        return error_set(error, "'%s' is not a request rule; write it like \"POST /v1/*\" or \"/v1/models\"", text);
    return true;
}

bool key_check_request_rule(const char *text, const json_t *value, Error *error) {
    return request_rule_parse(text, &(RequestRule){0}, error);
}

static bool check_header(const char *text, const json_t *value, Error *error) {
    if (!is_made_of(text, LOWER_CASE UPPER_CASE DIGITS "-_."))
        return error_set(error, "'%s' is not a header's name; write it like \"X-Api-Key\"", text);
    return true;
}

// A short one would turn up in other text by chance.
static bool check_placeholder(const char *text, const json_t *value, Error *error) {
    size_t length = strlen(text);
    if (length < MIN_PLACEHOLDER_BYTES || length > SECRET_MAX_BYTES)
        return error_set(error, "must have %d to %d bytes", MIN_PLACEHOLDER_BYTES, SECRET_MAX_BYTES);
    if (!is_made_of(text, LOWER_CASE UPPER_CASE DIGITS "-_.~+/="))
        return error_set(error, "may hold only letters, digits and -_.~+/=");
    return true;
}

static bool is_repository_path(const char *text) {
    if (!is_made_of(text, LOWER_CASE UPPER_CASE DIGITS "._~/-"))
        return false;
    if (strchr("./", text[0]) || text[strlen(text) - 1] == '/')
        return false;
    return !strstr(text, "//") && !strstr(text, "..");
}

static bool check_repository(const char *text, const json_t *value, Error *error) {
    if (!is_repository_path(text))
        return error_set(error, "'%s' is not a repository's path below the url; write it like \"acme/app\"", text);
    return true;
}

static const char *const unknown_choices[] = {[UNKNOWN_DENY] = "deny", [UNKNOWN_ASK] = "ask", NULL};
static const char *const signing_choices[] = {[SIGNING_NONE] = "none", [SIGNING_AWS] = "aws", NULL};

// A key's name is the path of its field in Policy. After the description may come a check.
#define POLICY_KEY(field, kind, effect, ...)                                                                           \
    { #field, kind, effect, offsetof(Policy, field), __VA_ARGS__ }

// The ceiling is applied in this order, and secrets are judged by network.offline, so that must come first.
const PolicyKey policy_keys[] = {
    POLICY_KEY(extends, KEY_LIST, EFFECT_SETS, "Presets to build on.", check_preset),
    POLICY_KEY(files.read, KEY_PATHS, EFFECT_GRANTS, "Files and folders to share read-only."),
    POLICY_KEY(files.write, KEY_PATHS, EFFECT_GRANTS, "Files and folders to share for writing."),
    POLICY_KEY(files.hide, KEY_LIST, EFFECT_RESTRICTS, "gitignore patterns of what cannot be read.", check_pattern),
    POLICY_KEY(files.redact, KEY_LIST, EFFECT_RESTRICTS, "gitignore patterns of what is shown without its secrets.",
               check_pattern),
    POLICY_KEY(files.show, KEY_LIST, EFFECT_SETS, "gitignore patterns that cancel a hide or a redact.", check_pattern),
    POLICY_KEY(files.protect, KEY_LIST, EFFECT_RESTRICTS, "gitignore patterns of what cannot be changed.",
               check_pattern),
    POLICY_KEY(files.sockets, KEY_PATHS, EFFECT_GRANTS, "Unix sockets of this machine that may be reached."),
    POLICY_KEY(files.devices, KEY_PATHS, EFFECT_GRANTS, "Devices of this machine that may be used."),
    POLICY_KEY(files.strict_tmp, KEY_SWITCH, EFFECT_RESTRICTS, "On macOS, keep /tmp and /var/tmp closed."),
    POLICY_KEY(network.allow, KEY_HOSTS, EFFECT_GRANTS, "Hosts that may be reached. No port means 80 and 443."),
    POLICY_KEY(network.read, KEY_HOSTS, EFFECT_GRANTS, "Hosts that take GET and HEAD, with no body or credential."),
    POLICY_KEY(network.confirm, KEY_LIST, EFFECT_RESTRICTS,
               "Requests that wait for approval, like \"DELETE api.example.com/v1/*\".", key_check_request_rule),
    POLICY_KEY(network.tunnel, KEY_HOSTS, EFFECT_GRANTS,
               "Hosts that are never decrypted, so that neither a secret nor network.read applies."),
    POLICY_KEY(network.deny, KEY_HOSTS, EFFECT_RESTRICTS, "Hosts that may never be reached. No port means all."),
    POLICY_KEY(network.quiet, KEY_HOSTS, EFFECT_SETS, "Hosts that, unless allowed, are denied without a word."),
    POLICY_KEY(network.unknown, KEY_CHOICE, EFFECT_LIMITS, "What happens to a connection to any other host.",
               .choices = unknown_choices),
    POLICY_KEY(network.publish, KEY_PORTS, EFFECT_GRANTS, "Ports inside to offer on the host's loopback."),
    POLICY_KEY(network.offline, KEY_SWITCH, EFFECT_RESTRICTS, "Allow no host and no secret."),
    POLICY_KEY(network.strict_ports, KEY_SWITCH, EFFECT_RESTRICTS, "On macOS, open only the ports that are named."),
    POLICY_KEY(env.pass, KEY_LIST, EFFECT_SETS, "The caller's variables to pass in.", key_check_variable),
    POLICY_KEY(env.set, KEY_MAP, EFFECT_SETS, "Variables to set.", check_assignment),
    POLICY_KEY(secrets, KEY_SECRETS, EFFECT_SETS, "Keys that the gateway adds to requests, by variable."),
    POLICY_KEY(git.remotes, KEY_LIST, EFFECT_GRANTS, "Repositories that git may reach with the caller's own ssh.",
               git_remote_check_entry),
    POLICY_KEY(git.sign, KEY_SWITCH, EFFECT_LIMITS, "Sign commits and tags outside, with the caller's own key."),
    POLICY_KEY(limits.time, KEY_DURATION, EFFECT_LIMITS, "How long the session may last."),
    POLICY_KEY(limits.grace, KEY_DURATION, EFFECT_LIMITS, "How long a command has to end before it is killed."),
    POLICY_KEY(limits.memory, KEY_SIZE, EFFECT_LIMITS, "Memory for all its processes together."),
    POLICY_KEY(limits.processes, KEY_COUNT, EFFECT_LIMITS, "Processes and threads at one time."),
    POLICY_KEY(limits.cpus, KEY_CORES, EFFECT_LIMITS, "Processor cores' worth of time."),
    POLICY_KEY(limits.cpu_time, KEY_DURATION, EFFECT_LIMITS, "Processor time for all its processes together."),
    POLICY_KEY(limits.disk, KEY_SIZE, EFFECT_LIMITS, "Disk space that the session may fill."),
    POLICY_KEY(limits.files, KEY_COUNT, EFFECT_LIMITS, "Files and folders that the session may make."),
    POLICY_KEY(limits.output, KEY_SIZE, EFFECT_LIMITS, "Output past this is cut off."),
    POLICY_KEY(limits.lease, KEY_DURATION, EFFECT_LIMITS, "How long a detached session lasts unless it is renewed."),
    POLICY_KEY(limits.approval, KEY_DURATION, EFFECT_LIMITS, "How long a question waits before the answer is no."),
    POLICY_KEY(workflow.http, KEY_DURATION, EFFECT_LIMITS, "How long one request through the gateway may take."),
    POLICY_KEY(workflow.fuse, KEY_DURATION, EFFECT_LIMITS, "How long a tool call and all that it calls may take."),
    POLICY_KEY(workflow.depth, KEY_COUNT, EFFECT_LIMITS, "How deep tool calls may nest."),
    POLICY_KEY(workflow.calls, KEY_COUNT, EFFECT_LIMITS, "Tool calls in one workflow."),
    POLICY_KEY(workflow.parallel, KEY_COUNT, EFFECT_LIMITS, "Tool calls of one workflow that run at one time."),
    POLICY_KEY(audit.terminal, KEY_SWITCH, EFFECT_RESTRICTS, "Record the session's output as an asciicast."),
    POLICY_KEY(audit.programs, KEY_SWITCH, EFFECT_RESTRICTS, "Put each program that runs in the audit log (Linux)."),
    POLICY_KEY(snapshot, KEY_SWITCH, EFFECT_SETS, "Take a snapshot first, so that the session can be undone."),
    POLICY_KEY(toolchains, KEY_SWITCH, EFFECT_LIMITS, "Share what is on the caller's PATH, read-only."),
    POLICY_KEY(nesting, KEY_SWITCH, EFFECT_LIMITS, "Allow user namespaces inside."),
    POLICY_KEY(gpu, KEY_SWITCH, EFFECT_LIMITS, "Allow computing on the GPU."),
    POLICY_KEY(unconfined, KEY_SWITCH, EFFECT_LIMITS, "On macOS, run as the project's account but without Seatbelt."),
    POLICY_KEY(simulator, KEY_SWITCH, EFFECT_LIMITS, "On macOS, use the iOS Simulator, where apps run as the caller."),
    POLICY_KEY(agent, KEY_MAP, EFFECT_SETS, "In a preset: how to run an agent, as a command of its name.", agent_check),
    POLICY_KEY(carry, KEY_MAP, EFFECT_SETS, "The caller's settings to copy inside, less credentials, by name.",
               carry_check),
    POLICY_KEY(tools, KEY_MAP, EFFECT_SETS, "Programs that an agent may call as tools, by name.", check_object),
    {0},
};

const PolicyKey secret_keys[] = {
    {"url", KEY_TEXT, EFFECT_SETS, offsetof(Secret, url), "Where the value may go.", key_check_url},
    {"url_env", KEY_TEXT, EFFECT_SETS, offsetof(Secret, url_env), "A variable to hold the address that leads there.",
     key_check_variable},
    {"hosts", KEY_HOSTS, EFFECT_GRANTS, offsetof(Secret, hosts), "Further hosts that the value may go to, over https."},
    {"headers", KEY_LIST, EFFECT_GRANTS, offsetof(Secret, headers),
     "The headers that may carry it, in place of the usual ones.", check_header},
    {"placeholder", KEY_TEXT, EFFECT_SETS, offsetof(Secret, placeholder),
     "What the variable holds inside, for a program that checks a key's shape.", check_placeholder},
    {"signing", KEY_CHOICE, EFFECT_SETS, offsetof(Secret, signing),
     "With aws, the value signs each request, and goes into no header.", .choices = signing_choices},
    {"allow", KEY_LIST, EFFECT_GRANTS, offsetof(Secret, allow), "Requests that may carry it, like \"POST /v1/*\".",
     check_request},
    {"repositories", KEY_LIST, EFFECT_GRANTS, offsetof(Secret, repositories),
     "Git repositories below the url, like \"acme/app\". A push waits for approval.", check_repository},
    {"command", KEY_COMMAND, EFFECT_SETS, offsetof(Secret, command),
     "A program, with its arguments, that prints the value. It runs outside, as the caller."},
    {"file", KEY_TEXT, EFFECT_SETS, offsetof(Secret, file),
     "A dotenv file that has the value, or one with nothing else."},
    {"budget.requests", KEY_COUNT, EFFECT_LIMITS, offsetof(Secret, budget_requests), "Requests in one session."},
    {"budget.tokens", KEY_COUNT, EFFECT_LIMITS, offsetof(Secret, budget_tokens), "Model tokens in one session."},
    {0},
};

const PolicyKey *key_find(const PolicyKey *table, const char *name) {
    for (const PolicyKey *key = table; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

bool key_is_list(const PolicyKey *key) {
    return key->kind <= KEY_MAP;
}

bool key_holds_text(const PolicyKey *key) {
    return key->kind == KEY_TEXT || key->kind == KEY_COMMAND;
}

bool key_is_unlimited(const PolicyKey *key, const Setting *setting) {
    return !setting->present && key->kind != KEY_SWITCH && key->kind != KEY_CHOICE;
}

RuleList *key_rules(const PolicyKey *key, const void *owner) {
    return (RuleList *)((char *)owner + key->offset);
}

Setting *key_setting(const PolicyKey *key, const void *owner) {
    return (Setting *)((char *)owner + key->offset);
}
