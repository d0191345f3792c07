// Any file's bytes. Decoded text has no NUL, and what came from UTF-16 or UTF-32 is never much longer than they were.
#include "lib/base/encoding.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer text = {0};
    bool decoded = encoding_decode((const char *)data, size, &text, &(Error){0});
    bool has_nul = strlen(buffer_text(&text)) != text.length;
    fuzz_require(decoded == !has_nul);
    fuzz_require(text.length <= 2 * size);
    encoding_unify_line_ends(&text);
    fuzz_require(!memchr(buffer_text(&text), '\r', text.length));
    return 0;
}
