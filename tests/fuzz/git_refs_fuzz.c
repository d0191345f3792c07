// Refs and their logs, which the agent writes. Whatever is accepted must read the same once it is written afresh.
#include "cli/git/reftable.h"
#include "lib/base/text.h"
#include "tests/fuzz/fuzz.h"

static void check_loose(const Buffer *text) {
    AUTO_FREE char *value = git_ref_parse(text, GIT_SHA1_BYTES);
    AUTO_BUFFER Buffer written = {0};
    text_append(&written, "%s\n", value);
    AUTO_FREE char *again = git_ref_parse(&written, GIT_SHA1_BYTES);
    fuzz_require(strcmp(value, again) == 0);
}

static void check_log(const char *line) {
    AUTO_JSON *entry = git_log_parse_line(line, GIT_SHA1_BYTES);
    if (!entry)
        return;
    AUTO_BUFFER Buffer written = {0};
    git_log_append_line(&written, NULL, entry);
    fuzz_require(strcspn(written.data, "\n\r\033") == written.length - 1);
    written.data[written.length - 1] = '\0';
    AUTO_JSON *again = git_log_parse_line(written.data, GIT_SHA1_BYTES);
    fuzz_require(json_equal(entry, again));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer text = {0};
    buffer_append(&text, data, size);
    check_loose(&text);
    check_log(buffer_text(&text));
    AUTO_JSON *refs = json_object();
    git_refs_parse_packed(&text, GIT_SHA1_BYTES, refs);
    git_reftable_read(&text, "refs/", refs, &(uint64_t){0});
    if (git_ref_name_is_valid(buffer_text(&text)))
        fuzz_require(!strstr(text.data, "/.") && !strstr(text.data, "//") && !strpbrk(text.data, " \n"));
    return 0;
}
