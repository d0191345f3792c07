// A file that files.redact matches, the agent's edits of its stand-in, and a script that is carried.
#include "cli/redact/prose.h"
#include "cli/redact/stand_in.h"
#include "lib/base/memory.h"
#include "lib/dotenv/dotenv.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, data, size);
    text_has_credential(buffer_text(&text), text.length, CLEAN_CODE);
    AUTO(redaction_free) Redaction json = {0};
    redact_json_text(buffer_text(&text), &json);
    AUTO(redaction_free) Redaction redaction = {0};
    redact_dotenv(buffer_text(&text), &redaction);
    // No value can end early, and have its rest read as another name.
    AUTO_DOTENV Dotenv real = {0};
    AUTO_DOTENV Dotenv stand_in = {0};
    dotenv_parse(buffer_text(&text), &real);
    dotenv_parse(buffer_text(&redaction.text), &stand_in);
    for (size_t i = 0; i < stand_in.name_count; i++)
        fuzz_require(dotenv_find(&real, stand_in.by_name[i]->name));
    AUTO_BUFFER Buffer merged = {0};
    dotenv_merge(buffer_text(&redaction.text), buffer_text(&text), "A=1\n", &merged);
    return 0;
}
