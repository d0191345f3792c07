// The command lines of a macOS session's ps, pgrep and pkill. The input is the words, each on a line.
#include "helper/inside/ps/pgrep.h"
#include "helper/inside/ps/ps.h"
#include "tests/fuzz/fuzz.h"

static Process processes[] = {
    {.pid = 1 << 30, .terminal = -1, .name = "guest", .program = "guest", .command_line = "guest", .is_guest = true},
    {.pid = 7, .parent = 1 << 30, .terminal = 3, .name = "sh", .program = "/bin/sh", .command_line = "/bin/sh\n-c"},
};

static void try_ps(char *const *words) {
    AUTO(ps_options_free) PsOptions options = {0};
    if (!ps_parse(words, &options, &(Error){0}))
        return;
    Process copy[] = {processes[0], processes[1]};
    AUTO_BUFFER Buffer listing = {0};
    size_t shown = ps_list(&options, &(ProcessTable){copy, COUNT_OF(copy)}, &listing);
    size_t lines = 0;
    for (size_t i = 0; i < listing.length; i++)
        lines += listing.data[i] == '\n';
    fuzz_require(lines == shown || lines == shown + 1);
}

static void try_pgrep(char *const *words, bool is_pkill) {
    AUTO(pgrep_options_free) PgrepOptions options = {.is_pkill = is_pkill};
    if (!pgrep_parse(words, &options, &(Error){0}))
        return;
    // The patterns are the C library's to read, and it can take very long over one.
    list_free(&options.patterns);
    bool chosen[COUNT_OF(processes)];
    fuzz_require(pgrep_choose(&options, &(ProcessTable){processes, COUNT_OF(processes)}, chosen, &(Error){0}));
    fuzz_require(!chosen[0]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = string_format("%.*s", (int)size, size ? (const char *)data : "");
    AUTO_LIST StringList words = {0};
    for (char *rest = text; rest;)
        list_add(&words, strsep(&rest, "\n"));
    try_ps(words.items);
    try_pgrep(words.items, false);
    try_pgrep(words.items, true);
    return 0;
}
