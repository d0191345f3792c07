// The names in a repository, and the commands and options that git stores there, all of which the agent writes.
#include <string.h>
#include <sys/stat.h>

#include "cli/git/entries.h"
#include "cli/git/stored.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char *const names[] = {"strategy", "strategy_opts", "gpg_sign_opt", "apply-opt",  "opts",
                                        "MERGE_RR", "BISECT_NAMES",  "BISECT_START", "tables.list"};
    AUTO_BUFFER Buffer text = {0}, kept = {0}, again = {0};
    AUTO_LIST StringList paths = {0};
    buffer_append(&text, data, size);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        git_stored_is_safe(names[i], &text, &paths);
    git_hook_is_lfs("pre-push", &text);
    git_todo_filter(&(Buffer){0}, &text, &kept);
    fuzz_require(git_todo_filter(&(Buffer){0}, &kept, &again) == 0);
    fuzz_require(!strstr(buffer_text(&kept), "\nexec "));
    fuzz_require(git_entry_classify(text.data, S_IFLNK).kind == GIT_ENTRY_UNKNOWN);
    git_entry_classify(text.data, S_IFREG);
    git_entry_classify(text.data, S_IFDIR);
    git_path_is_plain(text.data);
    return 0;
}
