// `tool check --base`: what a manifest allows that an earlier one did not. A change in doubt counts as "widened".
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/tools/check.h"
#include "cli/tools/schema.h"
#include "lib/audit/redact.h"
#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/policy/value.h"

#define NEW "new"
#define WIDENED "widened"

PRINTF_LIKE(4) static void note(Check *check, const char *subject, const char *change, const char *format, ...) {
    char detail[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    AUTO_FREE char *clean = redact_text(detail);
    json_array_append_new(check->changes, json_pack("{so ss so}", "subject", json_from_text(subject), "change", change,
                                                    "detail", json_from_text(clean)));
    bool allows_more = strcmp(change, NEW) == 0 || strcmp(change, WIDENED) == 0;
    if (allows_more && arguments_has(check->arguments, "fail-on-widening"))
        check_find(check, LEVEL_ERROR, subject, "%s: %s", change, clean);
}

// Whether less is allowed with this entry than without it. A pattern that starts with "!" does the opposite of its
// list.
static bool entry_restricts(const PolicyKey *key, const Rule *rule) {
    bool is_negated = rule->text[0] == '!';
    return (key->effect == EFFECT_RESTRICTS) != is_negated;
}

// `counterpart` is the entry of that name in the other manifest, or NULL.
static bool entry_differs(const Rule *rule, const Rule *counterpart) {
    return !counterpart || (rule->value && !json_equal(rule->value, counterpart->value));
}

static void compare_lists(Check *check, const char *subject, const PolicyKey *key, const Policy *old,
                          const Policy *new) {
    const RuleList *old_rules = key_rules(key, old);
    const RuleList *new_rules = key_rules(key, new);
    for (size_t i = 0; i < new_rules->count; i++) {
        const Rule *rule = &new_rules->items[i];
        const Rule *before = rules_find(old_rules, rule->text);
        if (!entry_restricts(key, rule) && entry_differs(rule, before))
            note(check, subject, WIDENED, "%s %s %s", key->name, before ? "changes" : "gains", rule->text);
    }
    for (size_t i = 0; i < old_rules->count; i++) {
        const Rule *rule = &old_rules->items[i];
        if (entry_restricts(key, rule) && entry_differs(rule, rules_find(new_rules, rule->text)))
            note(check, subject, WIDENED, "%s loses %s", key->name, rule->text);
    }
}

static char *show_setting(const PolicyKey *key, const Setting *setting) {
    AUTO_JSON *value = setting->present ? value_write_setting(key, setting) : json_string("unset");
    return value_describe(value);
}

static bool is_limit_raised(const Check *check, const PolicyKey *key, const Policy *old, const Policy *new) {
    const Setting *was = key_setting(key, old);
    const Setting *is = key_setting(key, new);
    if (key->kind == KEY_SWITCH || key->kind == KEY_CHOICE)
        return is->number > was->number;
    if (!is->present)
        return was->present;
    // Where a tool's own policy set no limit, the base's applied.
    return is->number > check_limit(was->present ? old : &check->base, key);
}

static void compare_settings(Check *check, const char *subject, const PolicyKey *key, const Policy *old,
                             const Policy *new) {
    const Setting *was = key_setting(key, old);
    const Setting *is = key_setting(key, new);
    AUTO_FREE char *from = show_setting(key, was);
    AUTO_FREE char *to = show_setting(key, is);
    bool is_wider = strcmp(from, to) != 0;
    if (key->effect == EFFECT_LIMITS)
        is_wider = is_limit_raised(check, key, old, new);
    else if (key->effect == EFFECT_RESTRICTS)
        is_wider = is->number < was->number;
    if (is_wider)
        note(check, subject, WIDENED, "%s goes from %s to %s", key->name, from, to);
}

static void compare_secrets(Check *check, const char *subject, const Policy *old, const Policy *new) {
    AUTO_JSON *was = policy_to_document(old);
    AUTO_JSON *is = policy_to_document(new);
    const char *name = NULL;
    json_t *secret = NULL;
    json_object_foreach(json_object_get(is, "secrets"), name, secret) {
        if (!json_equal(secret, json_object_get(json_object_get(was, "secrets"), name)))
            note(check, subject, WIDENED, "the secret %s is new or has changed", name);
    }
}

// All but the tools, which compare_tools takes one by one.
static void compare_policies(Check *check, const char *subject, const Policy *old, const Policy *new) {
    for (const PolicyKey *key = policy_keys; key->name; key++) {
        if (key->kind == KEY_SECRETS || strcmp(key->name, "tools") == 0)
            continue;
        if (key_is_list(key))
            compare_lists(check, subject, key, old, new);
        else
            compare_settings(check, subject, key, old, new);
    }
    compare_secrets(check, subject, old, new);
}

static void compare_quantities(Check *check, const char *subject, const char *key, uint64_t old, uint64_t new,
                               char *(*format)(uint64_t)) {
    AUTO_FREE char *from = format(old);
    AUTO_FREE char *to = format(new);
    if (new > old)
        note(check, subject, WIDENED, "%s goes from %s to %s", key, from, to);
}

static uint64_t output_of(const Tool *tool) {
    return tool->output_bytes ? tool->output_bytes : POLICY_DEFAULT_OUTPUT;
}

static void compare_tools(Check *check, const Tool *old, const Tool *new) {
    const char *name = new->name;
    AUTO_FREE char *command = value_describe(new->command);
    if (!json_equal(old->command, new->command))
        note(check, name, WIDENED, "the command is now %s", command);
    if (!schema_is_within(new->input, old->input))
        note(check, name, WIDENED, "the input schema takes more");
    if (old->output_schema && !schema_is_within(new->output_schema, old->output_schema))
        note(check, name, WIDENED, "the output schema lets more through");
    for (size_t i = 0; i < json_array_size(old->paths); i++) {
        const char *property = json_string_value(json_array_get(old->paths, i));
        if (tool_property(new, property) && !tool_takes_path(new, property))
            note(check, name, WIDENED, "%s is no longer held inside the project", property);
    }
    compare_quantities(check, name, "timeout", tool_timeout(old), tool_timeout(new), units_format_duration);
    compare_quantities(check, name, "output", output_of(old), output_of(new), units_format_size);
    if (new->idempotent && !old->idempotent)
        note(check, name, WIDENED, "it is now idempotent, so it may be retried");
    if (strcmp(old->owner, new->owner) != 0)
        note(check, name, "changed", "the owner goes from '%s' to '%s'", old->owner, new->owner);
    compare_policies(check, name, &old->policy, &new->policy);
}

// The file may be a pipe, as from `git show`.
static bool read_base(const char *path, Policy *policy, Error *error) {
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read_stream(path, &file, error))
        return false;
    if (!policy_add_base(policy, error))
        return false;
    return source_apply(&file.source, policy, (Layer){LAYER_PROJECT, "base"}, NULL, error);
}

bool check_changes(Check *check, const char *base, Error *error) {
    AUTO_POLICY Policy old = {0};
    if (!read_base(base, &old, error))
        return error_wrap(error, "--base");
    compare_policies(check, "(policy)", &old, &check->policy);
    for (const Tool *tool = check->tools; tool < check->tools + check->count; tool++) {
        const Rule *entry = rules_find(&old.tools, tool->name);
        AUTO_TOOL Tool before = {0};
        AUTO_FREE char *command = value_describe(tool->command);
        // A tool that was malformed could not run, so it counts as new.
        bool existed = entry && tool_read(entry, check->project, &before, error);
        if (existed) {
            compare_tools(check, &before, tool);
        } else {
            note(check, tool->name, NEW, "it runs %s", command);
            compare_policies(check, tool->name, &(Policy){0}, &tool->policy);
        }
    }
    for (size_t i = 0; i < old.tools.count; i++)
        if (!rules_find(&check->policy.tools, old.tools.items[i].text))
            note(check, old.tools.items[i].text, "removed", "it is gone");
    return true;
}
