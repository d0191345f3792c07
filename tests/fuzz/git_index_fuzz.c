// Git's index, which the agent writes. The first byte picks the hash, and "SHARED" parts a split index from its base.
#include "cli/git/index.h"
#include "tests/fuzz/fuzz.h"

static bool load_shared(void *shared, const char *name, Buffer *contents, Error *error) {
    buffer_append(contents, buffer_text(shared), ((Buffer *)shared)->length);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0)
        return 0;
    size_t id_bytes = data[0] & 1 ? GIT_SHA256_BYTES : GIT_SHA1_BYTES;
    const uint8_t *end = data + size;
    const uint8_t *separator = memmem(data + 1, size - 1, "SHARED", 6);
    AUTO_BUFFER Buffer bytes = {0}, shared = {0}, written = {0};
    buffer_append(&bytes, data + 1, (size_t)((separator ? separator : end) - data - 1));
    if (separator)
        buffer_append(&shared, separator + 6, (size_t)(end - separator - 6));
    AUTO_GIT_INDEX GitIndex index = {0}, again = {0};
    if (!git_index_parse(&bytes, id_bytes, load_shared, &shared, &index, &(Error){0}))
        return 0;
    git_index_format(&index, id_bytes, &written);
    if (git_index_parse(&written, id_bytes, NULL, NULL, &again, &(Error){0}))
        fuzz_require(git_index_same(&index, &again));
    return 0;
}
