// What an agent sends to git's bridge: a remote, ssh's words with one on each line, and a commit or tag to be signed.
#include "cli/git_bridge/ssh_words.h"
#include "lib/base/text.h"
#include "lib/git/object.h"
#include "lib/policy/git_remote.h"
#include "tests/fuzz/fuzz.h"

static void require_plain(const char *part) {
    fuzz_require(part[0] != '-' && !strpbrk(part, " \t\r\n'\"\\`$;&|<>()*?{}!#"));
}

static void try_remote(const char *text) {
    GitRemote remote;
    if (!git_remote_parse(text, &remote, &(Error){0}))
        return;
    require_plain(remote.user);
    require_plain(remote.host);
    require_plain(remote.path);
    fuzz_require(git_remote_same_login(&remote, &remote) && git_remote_same_path(&remote, &remote));
}

static void try_words(const char *text) {
    AUTO_LIST StringList words = {0};
    list_split(&words, text, '\n');
    AUTO(ssh_words_free) SshWords parsed = {0};
    if (ssh_words_parse(&words, &parsed))
        fuzz_require(parsed.path && parsed.service < GIT_SERVICE_COUNT);
}

static void try_object(const Buffer *payload) {
    AUTO_GIT_OBJECT GitObject object = {0};
    if (!git_object_parse(payload, &object, &(Error){0}))
        return;
    fuzz_require(text_starts_with(payload->data, "tree ") || text_starts_with(payload->data, "object "));
    fuzz_require(strstr(payload->data, "\n\n") && strlen(payload->data) == payload->length);
    fuzz_require(object.target && object.author && object.subject);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer input = {0};
    buffer_append(&input, size ? (const char *)data : "", size);
    try_remote(buffer_text(&input));
    try_words(buffer_text(&input));
    try_object(&input);
    return 0;
}
