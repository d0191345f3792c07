// A brokered reply, in pieces of the size that its first byte gives: the scrubber and the token count.
#include <string.h>

#include "helper/gateway/scrub.h"
#include "helper/gateway/usage.h"
#include "tests/fuzz/fuzz.h"

#define KEY "sk-sk/key"

static void feed(const char *bytes, size_t size, size_t piece, Buffer *clean) {
    AUTO(scrubber_free) Scrubber scrubber = {0};
    AUTO(token_usage_free) TokenUsage usage = {0};
    scrubber_add(&scrubber, KEY, "*");
    for (size_t at = 0; at < size; at += piece) {
        size_t length = size - at < piece ? size - at : piece;
        scrubber_feed(&scrubber, bytes + at, length, false, clean);
        token_usage_feed(&usage, bytes + at, length);
    }
    scrubber_feed(&scrubber, "", 0, true, clean);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer whole = {0}, pieced = {0};
    feed((const char *)data, size, size, &whole);
    feed((const char *)data, size, size ? data[0] + 1U : 1, &pieced);
    fuzz_require(whole.length == pieced.length && memcmp(whole.data, pieced.data, whole.length) == 0);
    fuzz_require(!memmem(whole.data, whole.length, KEY, strlen(KEY)));
    return 0;
}
