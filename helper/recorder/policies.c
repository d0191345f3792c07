#include "helper/recorder/policies.h"

#include <inttypes.h>
#include <string.h>

#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "lib/policy/policy.h"

enum { MAX_REMEMBERED = 256 };

// The policy as a JSON document, or null if it cannot be read.
static json_t *rules_of(const char *text) {
    // Or the layers of earlier callers' policies would use up the limit on layers.
    policy_forget_layers();
    AUTO_POLICY Policy policy = {0};
    if (!policy_from_text(text, &policy, &(Error){0}))
        return json_null();
    json_t *rules = policy_to_document(&policy);
    // A variable's value may be a secret of any shape.
    json_t *variables = json_object_get(json_object_get(rules, "env"), "set");
    for (void *each = json_object_iter(variables); each; each = json_object_iter_next(variables, each))
        json_object_iter_set_new(variables, each, json_string(REDACTED));
    return rules;
}

void policies_record(Journal *journal, const AuditSubject *subject, const char *hash, const char *text) {
    static StringList recorded;
    AUTO_FREE char *entry = string_format("%s %" PRId64 " %s", hash, subject->uid, journal->file);
    if (list_contains(&recorded, entry))
        return;
    // Forgetting only means that a policy is recorded again.
    if (recorded.count >= MAX_REMEMBERED)
        list_free(&recorded);
    list_add(&recorded, entry);
    AUTO_JSON *fields = json_pack("{ss so}", "policy", hash, "rules", rules_of(text));
    AUTO_FREE char *clean = audit_fields_text(fields);
    journal_append(journal, AUDIT_POLICY, subject, clean);
}
