// The reader of git's index against git itself, and git in a scratch repository.
#include <stdio.h>

#include "cli/git/index.h"
#include "cli/git/scratch.h"
#include "lib/base/text.h"
#include "tests/unit/scratch.h"

static void shell(const char *script) {
    AUTO_FREE char *command = string_format(
        "set -e; export HOME=/dev/null GIT_CONFIG_NOSYSTEM=1 EMAIL=a@b GIT_AUTHOR_NAME=a GIT_COMMITTER_NAME=a; %s",
        script);
    assert_int_equal(system(command), 0); // NOLINT(cert-env33-c)
}

static void read_index(size_t id_bytes, GitIndex *index) {
    int folder = tree_open(AT_FDCWD, "r/.git");
    Error error = {0};
    if (!git_index_read(folder, id_bytes, index, &error))
        fail_msg("%s", error.message);
    close(folder);
}

static void assert_lists_as_git_does(const GitIndex *index) {
    AUTO_BUFFER Buffer listed = {0};
    for (const GitIndexEntry *entry = index->entries; entry < index->entries + index->count; entry++)
        text_append(&listed, "%06o %s %d\t%s\n", entry->mode, entry->id, entry->stage, entry->path);
    shell("git -C r ls-files --stage --sparse >listed");
    assert_file_holds("listed", buffer_text(&listed));
}

static void test_each_form_reads_as_git_reads_it(void **state) {
    static const struct {
        const char *hash, *script;
    } cases[] = {
        {"sha1", "git update-index --index-version 2"},
        {"sha256", "echo n >new; git add -N new; git update-index --assume-unchanged top"},
        {"sha1", "git update-index --index-version 4"},
        {"sha1", "git -c index.threads=4 update-index --index-version 4"},
        {"sha256", "git -c index.threads=4 update-index --force-write-index"},
        {"sha1", "git config splitIndex.maxPercentChange 100; git update-index --split-index; git rm -q a/1 a/70;"
                 "echo 2 >a/2; echo n >a/new; git add a"},
        {"sha1", "git sparse-checkout set --cone --sparse-index b"},
        {"sha1", "git checkout -qb x; echo x >top; git commit -qam x; git checkout -q -; echo y >top;"
                 "git commit -qam y; ! git merge x >/dev/null"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *script = string_format(
            "rm -rf r; git init -q --object-format=%s r; cd r; mkdir a b; touch top b/f; (cd a; touch $(seq 200));"
            "git add .; git commit -qm first; %s",
            cases[i].hash, cases[i].script);
        shell(script);
        size_t id_bytes = strcmp(cases[i].hash, "sha1") == 0 ? GIT_SHA1_BYTES : GIT_SHA256_BYTES;
        AUTO_GIT_INDEX GitIndex index = {0}, again = {0};
        read_index(id_bytes, &index);
        assert_lists_as_git_does(&index);

        AUTO_BUFFER Buffer written = {0};
        git_index_format(&index, id_bytes, &written);
        assert_true(file_replace(AT_FDCWD, "r/.git/index", written.data, written.length, 0600, &(Error){0}));
        assert_lists_as_git_does(&index);
        read_index(id_bytes, &again);
        assert_true(git_index_same(&index, &again));
    }
}

static bool parses_with(const char *extension, size_t size) {
    GitIndexEntry entries[] = {{.path = "a", .mode = GIT_MODE_FILE}, {.path = "b", .mode = GIT_MODE_FILE}};
    AUTO_BUFFER Buffer bytes = {0};
    git_index_format(&(GitIndex){entries, COUNT_OF(entries)}, GIT_SHA1_BYTES, &bytes);
    bytes.length -= GIT_SHA1_BYTES;
    buffer_append(&bytes, extension, size);
    buffer_append(&bytes, (char[GIT_SHA1_BYTES]){0}, GIT_SHA1_BYTES);
    AUTO_GIT_INDEX GitIndex index = {0};
    return git_index_parse(&bytes, GIT_SHA1_BYTES, NULL, NULL, &index, &(Error){0});
}

#define PARSES_WITH(literal) parses_with(literal, sizeof(literal) - 1)

static void test_an_extension_cannot_show_git_other_entries(void **state) {
    assert_true(PARSES_WITH("ABCD\0\0\0\1x"));
    assert_false(PARSES_WITH("abcd\0\0\0\1x"));
    assert_true(PARSES_WITH("IEOT\0\0\0\14\0\0\0\1\0\0\0\14\0\0\0\2"));
    assert_false(PARSES_WITH("IEOT\0\0\0\14\0\0\0\1\0\0\0\20\0\0\0\2"));
    assert_true(PARSES_WITH("EOIE\0\0\0\30\0\0\0\214twenty bytes of hash"));
    assert_false(PARSES_WITH("EOIE\0\0\0\30\0\0\0\114twenty bytes of hash"));
}

static void test_a_scratch_repository_borrows_objects_and_obeys_nobody(void **state) {
    setenv("XDG_STATE_HOME", *state, 1);
    shell("git init -q 'r\n\"'; cd r*; git commit -q --allow-empty -m first; git rev-parse HEAD >../id;"
          "mkdir -p ../sandvault/git-scratch/abandoned");
    setenv("GIT_CONFIG_PARAMETERS", "'alias.planted=version'", 1);
    Error error = {0};
    AUTO_GIT_SCRATCH GitScratch scratch = {0};
    assert_true(git_scratch_make(&(GitFormat){0}, &scratch, &error));
    assert_false(tree_holds("sandvault/git-scratch", "abandoned"));
    AUTO_FREE char *objects = string_format("%s/r\n\"/.git/objects", (char *)*state);
    assert_true(git_scratch_borrow(&scratch, objects, &error));
    AUTO_BUFFER Buffer id = {0}, type = {0};
    assert_true(file_read(AT_FDCWD, "id", 100, &id, &error));
    GitCommand check = {.words = GIT_WORDS("cat-file", "--batch-check=%(objecttype)"), .input = &id, .output = &type};
    assert_true(git_scratch_run(&scratch, &check, &error));
    assert_string_equal(buffer_text(&type), "commit\n");
    assert_false(git_scratch_run(&scratch, &(GitCommand){.words = GIT_WORDS("planted")}, &error));
    assert_false(git_scratch_run(&scratch, &(GitCommand){.words = GIT_WORDS("ls-remote", ".")}, &error));
    assert_contains(error.message, "not allowed");
    unsetenv("GIT_CONFIG_PARAMETERS");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_each_form_reads_as_git_reads_it),
        cmocka_unit_test(test_an_extension_cannot_show_git_other_entries),
        scratch_test(test_a_scratch_repository_borrows_objects_and_obeys_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
