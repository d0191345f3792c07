#include "helper/recorder/policies.h"

#include <inttypes.h>
#include <string.h>

#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "lib/policy/policy.h"

enum { MOST_REMEMBERED = 256 };

void policies_record(Journal *journal, const AuditSubject *subject, const char *hash, const char *text) {
    static StringList recorded;
    AUTO_FREE char *entry = string_format("%s %" PRId64 " %s", hash, subject->uid, journal->file);
    if (list_contains(&recorded, entry))
        return;
    if (recorded.count >= MOST_REMEMBERED)
        list_free(&recorded);
    list_add(&recorded, entry);
    policy_forget_layers(); // or earlier callers' would use up the limit
    AUTO_POLICY Policy policy = {0};
    json_t *rules = policy_from_text(text, &policy, &(Error){0}) ? policy_to_document(&policy) : json_null();
    // A variable's value may be a secret of any shape.
    json_t *variables = json_object_get(json_object_get(rules, "env"), "set");
    for (void *each = json_object_iter(variables); each; each = json_object_iter_next(variables, each))
        json_object_iter_set_new(variables, each, json_string(REDACTED));
    AUTO_JSON *fields = json_pack("{ss so}", "policy", hash, "rules", rules);
    AUTO_FREE char *clean = audit_fields_text(fields);
    journal_append(journal, AUDIT_POLICY, subject, clean);
}
