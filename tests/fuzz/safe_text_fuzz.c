// What a bug report keeps of any text: printable words, and never a token that was put among them.
#include <string.h>

#include "cli/doctor/safe_text.h"
#include "lib/base/memory.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int half = (int)(size / 2);
    const char *bytes = (const char *)data;
    AUTO_FREE char *input = memcpy(memory_allocate(size + 1, 1), bytes, size);
    // Put together here, since a word that this program holds is kept.
    AUTO_FREE char *token = string_format("Qx%dLm2Pv", 7);
    AUTO_FREE char *text = string_format("%.*s%s%s", half, input, token, input + half);
    AUTO_FREE char *kept = safe_text(text);
    fuzz_require(!strstr(kept, token));
    for (const char *at = kept; *at; at++)
        fuzz_require(*at >= ' ' && *at <= '~');
    return 0;
}
