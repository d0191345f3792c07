// Terminal output, and text that is shown to a person.
#include "cli/tty/escapes.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer bytes = {0};
    buffer_append(&bytes, data, size);
    AUTO_FREE char *escaped = text_escape(bytes.data);
    for (const char *at = escaped; *at; at++)
        fuzz_require((unsigned char)*at >= ' ' && *at != 0x7f);
    escapes_filter_output(&(Escapes){0}, &bytes);
    fuzz_require(bytes.length == size && !memmem(bytes.data, size, "\033]52;c;?", 8));
    escapes_filter_input(&(Escapes){0}, &bytes);
    fuzz_require(!memmem(bytes.data, bytes.length, "\033]52;c", 6));
    return 0;
}
