// The redactor, on an agent's bytes and on the fields of a record.
#include <string.h>

#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    Credential found;
    for (size_t from = 0; redact_find(bytes, size, from, &found); from = found.start + found.length)
        fuzz_require(found.start >= from && found.length > 0 && found.start + found.length <= size);
    AUTO_JSON *fields = json_pack("{s[oo]}", "command", json_from_bytes(bytes, size / 2), json_from_bytes(bytes, size));
    AUTO_FREE char *text = audit_fields_text(fields);
    AUTO_JSON *again = json_loads(text, 0, NULL);
    fuzz_require(json_is_object(again) && strlen(text) <= AUDIT_LONGEST_FIELDS && !strchr(text, '\n'));
    return 0;
}
