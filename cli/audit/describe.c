#include "cli/audit/describe.h"

#include <string.h>

#include "lib/audit/event.h"
#include "lib/audit/fields.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

// Parts are set apart by |. One that names a field which is absent or empty is left out.
static const char *const wordings[AUDIT_EVENT_COUNT] = {
    [AUDIT_SESSION_START] = "{command}|, in {project}|, as {account}",
    [AUDIT_SESSION_END] =
        "status {status}| after {duration_ms}|, {cpu_ms} of processor|, {peak_memory} of memory| ({reason})",
    [AUDIT_REFUSED] = "{request}: |{reason}",
    [AUDIT_NETWORK_ALLOWED] = "{destination}|, sent {sent}|, received {received}",
    [AUDIT_NETWORK_DENIED] = "{destination}| at {address}| ({cause})",
    [AUDIT_SECRET_USED] = "{secret}|: {method}| {host}|{path}|, status {status}|, {tokens} tokens",
    [AUDIT_SECRET_DENIED] = "{secret}|: {method}| {host}|{path}| ({cause})",
    [AUDIT_SECRET_SET] = "{secret}| for {url}",
    [AUDIT_SECRET_REMOVED] = "{secret}",
    [AUDIT_APPROVAL_ASKED] = "{id}: |{text}",
    [AUDIT_APPROVAL_ANSWERED] = "{id}: |{text}|: {approved}| ({reason})",
    [AUDIT_PROGRAM_RUN] = "{program}|: {command}",
    [AUDIT_PROJECT_REMOVED] = "{project}|, account {account}",
    [AUDIT_SANDBOX_DENIED] = "{program}|: {operation}| {target}",
    [AUDIT_SESSION_CHANGES] = "{added} added|, {modified} modified|, {deleted} deleted|, {flagged} flagged",
    [AUDIT_GUARD] = "{path}| ({reason})",
    [AUDIT_TOOL_CALL] = "{tool}|, succeeded: {ok}|, code {code}|, {duration_ms}",
    [AUDIT_UNDO] = "{files} files|, {conflicts} conflicts",
    [AUDIT_APPLY] = "{files} files|, {conflicts} conflicts",
    [AUDIT_DISCARD] = "{project}",
    [AUDIT_POLICY_TRUSTED] = "{path}|, digest {digest}",
    [AUDIT_SETUP] = "{action}| {path}|, version {version}|, enrolled {enrolled}|, digest {digest}",
    [AUDIT_VERIFY] = "{checks} checks|, all held: {ok}",
    [AUDIT_RECORDING] = "{path}|, digest {digest}",
    [AUDIT_FLOOD] = "{count} more of {of}, counted in {groups} groups",
    [AUDIT_POLICY] = "the rules of policy {policy}",
    [AUDIT_LOG_OPENED] = "on {host}|, by sandvault {version}",
    [AUDIT_LOG_RECOVERED] = "{reason}",
    [AUDIT_LOG_PRUNED] = "{file}|, {records} records",
    [AUDIT_CHECKPOINT] = "signs {previous}",
};

static const char *const sizes[] = {"sent", "received", "peak_memory"};

// "HOST:PORT", or the host alone for a name look-up.
static char *describe_destination(const json_t *object) {
    const char *host = json_text_at(object, "host");
    json_int_t port = json_integer_at(object, "port");
    if (!port)
        return string_copy(host);
    return strchr(host, ':') ? string_format("[%s]:%lld", host, port) : string_format("%s:%lld", host, port);
}

static char *describe_number(const char *key, json_int_t number) {
    if (number >= 0 && text_ends_with(key, "_ms"))
        return units_format_duration((uint64_t)number);
    for (size_t i = 0; number >= 0 && i < COUNT_OF(sizes); i++)
        if (strcmp(key, sizes[i]) == 0)
            return units_format_size((uint64_t)number);
    return string_format("%lld", number);
}

char *describe_field(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    if (!value && strcmp(key, "destination") == 0)
        return describe_destination(object);
    // A denial's reason without its advice.
    if (!value && strcmp(key, "cause") == 0)
        return string_format("%.*s", (int)strcspn(json_text_at(object, "reason"), ";"), json_text_at(object, "reason"));
    if (!value || json_is_null(value))
        return string_copy("");
    if (json_is_string(value))
        return string_copy(json_string_value(value));
    if (json_is_boolean(value))
        return string_copy(json_is_true(value) ? "yes" : "no");
    if (json_is_integer(value))
        return describe_number(key, json_integer_value(value));
    if (!json_is_array(value))
        return audit_json_text(value);
    if (strcmp(key, "command") != 0 && strcmp(key, "enrolled") != 0)
        return string_format("%zu", json_array_size(value));
    AUTO_LIST StringList words = {0};
    for (size_t i = 0; i < json_array_size(value); i++)
        list_add(&words, json_is_string(json_array_get(value, i)) ? json_string_value(json_array_get(value, i)) : "");
    return text_quote_words(&words);
}

static void append_part(Buffer *line, const char *part, const json_t *record) {
    AUTO_BUFFER Buffer filled = {0};
    for (const char *open = NULL; (open = strchr(part, '{')); part = strchr(open, '}') + 1) {
        AUTO_FREE char *key = string_format("%.*s", (int)strcspn(open + 1, "}"), open + 1);
        AUTO_FREE char *value = describe_field(record, key);
        if (!value[0])
            return;
        text_append(&filled, "%.*s%s", (int)(open - part), part, value);
    }
    text_append(line, "%s%s", buffer_text(&filled), part);
}

char *describe_record(const json_t *record) {
    AuditEvent event = audit_event_find(json_text_at(record, "event"));
    AUTO_LIST StringList parts = {0};
    list_split(&parts, event < AUDIT_EVENT_COUNT && wordings[event] ? wordings[event] : "", '|');
    AUTO_BUFFER Buffer line = {0};
    for (size_t i = 0; i < parts.count; i++)
        append_part(&line, parts.items[i], record);
    return string_copy(buffer_text(&line) + strspn(buffer_text(&line), " "));
}
