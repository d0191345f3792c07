// A repository's configuration, which the agent writes and the guard mends.
#include "cli/git/allowlist.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer before = {0}, now = {0}, mended = {0};
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    buffer_append_text(&before, "[core]\n\teditor = vim\n");
    buffer_append(&now, data, size);
    if (git_config_judge(".git/modules/a/config", &before, &now, &unsafe, &mended) && unsafe.count)
        fuzz_require(git_config_is_harmless(".git/modules/a/config", &before, &mended));
    return 0;
}
