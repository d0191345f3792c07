// A tool's file of settings. The first byte says in which format.
#include "cli/redact/fields.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    CarryFormat format = data[0] % CARRY_GIT;
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, data + 1, size - 1);
    AUTO_JSON *entry = json_pack("{ss ss ss ss}", "keep", "*", "harmless", "h*", "drop", "d*", "commands", "c*");
    AUTO_FIELD_FILTER FieldFilter filter = field_filter_new(entry);
    AUTO_BUFFER Buffer kept = {0};
    if (!settings_filter(format, buffer_text(&text), &filter, &kept, &(Error){0}) || format != CARRY_TOML)
        return 0;
    // What we write can be read.
    AUTO_JSON *again = toml_parse(buffer_text(&kept), &(Error){0});
    fuzz_require(again);
    return 0;
}
