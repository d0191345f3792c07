// What an agent sends to the bridge to the iOS Simulator: the words of a call, each on a line, and an app's frames.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/simulator/app.h"
#include "cli/simulator/request.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"
#include "tests/fuzz/fuzz.h"

// A second reading of a predicate, which knows only quotes and brackets.
static void require_closed(const char *predicate) {
    char quote = '\0';
    int depth = 0;
    for (const char *at = predicate; *at; at++) {
        fuzz_require(*at != '\\');
        if (quote) {
            quote = *at == quote ? '\0' : quote;
            continue;
        }
        fuzz_require(!strchr(".,:@$%", *at));
        if (*at == '"' || *at == '\'')
            quote = *at;
        depth += (*at == '(') - (*at == ')');
        fuzz_require(depth >= 0);
    }
    fuzz_require(!quote && depth == 0);
}

static void try_words(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = string_format("%.*s", (int)size, size ? (const char *)data : "");
    AUTO_LIST StringList words = {0};
    for (char *rest = text; rest;)
        list_add(&words, strsep(&rest, "\n"));
    AUTO_SIMCTL_REQUEST SimctlRequest request = {0};
    if (!simctl_request_parse(&words, &request, &(Error){0}))
        return;
    for (size_t i = 0; i < request.options.count; i++)
        fuzz_require(!strchr(request.options.items[i], '/'));
    for (size_t i = 0; i < request.arguments.count; i++) {
        const char *word = request.arguments.items[i];
        fuzz_require(!strchr(word, '/') && (word[0] != '-' || (word[1] >= 'A' && word[1] <= 'Z')));
    }
    for (size_t i = 0; i < request.filters.count; i++)
        require_closed(request.filters.items[i]);
}

// Whatever comes, the folder gets one app at most, and the folder above it nothing.
static void try_app(const uint8_t *data, size_t size) {
    char path[] = "/tmp/sandvault-fuzz.XXXXXX";
    int ends[2];
    fuzz_require(mkdtemp(path) && descriptor_pipe(ends));
    AUTO_CLOSE int client = ends[0];
    fuzz_require(descriptor_write_all(ends[1], data, size));
    close(ends[1]);
    AUTO_CLOSE int above = tree_open(AT_FDCWD, path);
    fuzz_require(mkdirat(above, "copy", 0700) == 0);
    AUTO_CLOSE int folder = tree_open(above, "copy");
    AUTO_FREE char *name = app_receive(client, folder, &(Error){0});
    fuzz_require(!name || (simctl_is_plain(name) && text_ends_with(name, ".app")));
    AUTO_LIST StringList names = {0};
    fuzz_require(tree_list_names(above, &names) && names.count == 1);
    fuzz_require(tree_list_names(folder, &names) && names.count <= 2);
    fuzz_require(tree_remove(AT_FDCWD, path, &(Error){0}));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { PIPE_BYTES = 4096 };
    // A frame starts with the high byte of its length.
    if (size > 0 && size <= PIPE_BYTES && data[0] == 0)
        try_app(data, size);
    else
        try_words(data, size);
    return 0;
}
