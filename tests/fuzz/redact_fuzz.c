// The redactor, on an agent's bytes and on the fields of a record.
#include <string.h>

#include "lib/audit/fields.h"
#include "lib/audit/redact.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *bytes = (const char *)data;
    Credential found;
    for (size_t from = 0; credentials_find(bytes, size, from, &found); from = found.start + found.length)
        fuzz_require(found.start >= from && found.length > 0 && found.start + found.length <= size);
    AUTO_JSON *document = json_loadb(bytes, size, JSON_DECODE_ANY, NULL);
    AUTO_BUFFER Buffer clean = {0};
    redact_append(&clean, bytes, size, size);
    AUTO_JSON *redacted = json_loadb(buffer_text(&clean), clean.length, JSON_DECODE_ANY, NULL);
    fuzz_require(!document || redacted);
    AUTO_JSON *fields = json_pack("{s[oo]}", "command", json_from_bytes(bytes, size / 2), json_from_bytes(bytes, size));
    AUTO_FREE char *text = audit_fields_text(fields);
    AUTO_JSON *again = json_loads(text, 0, NULL);
    fuzz_require(json_is_object(again) && strlen(text) <= AUDIT_LONGEST_FIELDS && !strchr(text, '\n'));
    return 0;
}
