#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/git/allowlist.h"
#include "lib/base/file.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

static const char *const pieces[] = {
    "[core]", "[A.b]", "[r \"S.\\\"x\"]", "\n", "\n",   "\n",  "\r\n", "\r", " ", "key", "Key-2 = ", "\nk=", "=",
    "value",  "\"",    "\"a ;b\"",        "\\", "\\\n", "\\n", "\\\\", ";",  "#", "[",   "]",
};

// Git lists each key, and any value after a line break, with a NUL to end it.
static void test_a_config_is_read_as_git_reads_it(void **state) {
    char path[] = "/tmp/sandvault-config.XXXXXX";
    close(mkstemp(path));
    AUTO_FREE char *listing = string_format("%s.list", path);
    unsigned seed = 5, valid = 0;
    for (int round = 0; round < 300; round++) {
        AUTO_BUFFER Buffer text = {0}, ours = {0}, theirs = {0};
        AUTO_GIT_CONFIG GitConfig config = {0};
        Error error;
        buffer_append_text(&text, "[s]\nk=");
        for (int i = rand_r(&seed) % 10; i > 0; i--)
            buffer_append_text(&text, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        assert_true(file_write_text(AT_FDCWD, path, text.data, 0600, &error));
        const char *list[] = {"sh", "-c", "cd / && git config --file \"$0\" --list -z >\"$1\"", path, listing, NULL};
        bool accepted = process_run(list, &error);
        if (git_config_parse(&text, &config) != accepted)
            fail_msg("git %s %s", accepted ? "accepts" : "refuses", text.data);
        if (!accepted)
            continue;
        valid++;
        for (size_t i = 0; i < config.count; i++) {
            const char *value = config.items[i].value;
            AUTO_FREE char *line = string_format("%s%s%s", config.items[i].key, value ? "\n" : "", value ? value : "");
            buffer_append(&ours, line, strlen(line) + 1);
        }
        assert_true(file_read(AT_FDCWD, listing, 4096, &theirs, &error));
        // Some versions of git turn other white space inside a value into spaces.
        for (size_t i = 0; i < ours.length && i < theirs.length; i++)
            if (ours.data[i] == '\r')
                ours.data[i] = theirs.data[i];
        if (ours.length != theirs.length || memcmp(buffer_text(&ours), buffer_text(&theirs), ours.length) != 0)
            fail_msg("git reads this otherwise: %s", text.data);
    }
    unlink(path);
    unlink(listing);
    assert_true(valid > 100);
}

static void test_only_settings_that_run_nothing_are_harmless(void **state) {
    static const struct {
        const char *key, *value;
        bool harmless;
    } cases[] = {
        {"remote.a.b.url", "git@example.org:a/b.git", true},
        {"remote.a.url", "https://[::1]/a", true},
        {"remote.a.url", "ext::sh", false},
        {"remote.a.url", "helper://x", false},
        {"branch.main.remote", "ext::sh", false},
        {"remote.a.uploadpack", "x", false},
        {"remote.a.promisor", "true", false},
        {"extensions.partialclone", "../folder", false},
        {"submodule.a.update", "!x", false},
        {"alias.user.name", "x", false},
        {"filter.a.clean", "x", false},
        {"core.worktree", "../../../a", true},
        {"core.worktree", "../../../../a", false},
        {"core.worktree", "/home", false},
        {"core.worktree", "../../../.git/hooks", false},
        {"core.worktree", "../../hooks", false},
        {"filter.lfs.process", "git-lfs filter-process", true},
        {"filter.lfs.process", "git-lfs filter-process; x", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer text = {0};
        git_config_append(&text, cases[i].key, cases[i].value);
        if (git_config_is_harmless(".git/modules/a/config", &(Buffer){0}, &text) != cases[i].harmless)
            fail_msg("%s is misjudged", text.data);
        assert_true(git_config_is_harmless(".git/config", &text, &text));
    }
}

#define PERSONS                                                                                                        \
    "[core]\nhooksPath = a\nhooksPath = b\n[include]\npath = more\n[remote \"origin\"]\nurl = https://a/\n"            \
    "fetch = +refs/heads/*:refs/remotes/origin/*\n[branch \"old\"]\nremote = origin\npushRemote = origin\n"
#define FORK "[remote \"fork\"]\nurl = https://b/\n"

// `from` in the person's file is replaced by `to`, or with no `from` that is appended.
static void test_changes_are_judged_against_the_persons_file_and_mended(void **state) {
    static const struct {
        const char *from, *to;
        bool harmless;
    } cases[] = {
        {NULL, FORK "fetch = +refs/heads/*:refs/remotes/fork/*\n[branch \"new\"]\nremote = fork\n", true},
        {NULL, "[branch \"main\"]\nremote = origin\nmerge = refs/heads/main\n", true},
        {NULL, "[remote \"origin\"]\nfetch = refs/pull/*/head:refs/remotes/origin/pr/*\n", true},
        {"[branch \"old\"]\nremote = origin\npushRemote = origin\n", "", true},
        {"[branch \"old\"]", "[branch \"renamed\"]", true},
        {"https://a/", "https://b/", false},
        {"url = https://a/\n", "", false},
        {NULL, "[remote \"origin\"]\nurl = https://b/\n", false},
        {NULL, "[remote \"origin\"]\npushurl = https://b/\n", false},
        {NULL, "[remote.origin]\npushurl = https://b/\n", false},
        {NULL, "[remote \"https://a/\"]\nurl = https://b/\n", false},
        {NULL, "[remote \"new\"]\nurl = /a/folder\n", false},
        {NULL, "[remote \"new\"]\nurl = file:///a/folder\n", false},
        {NULL, "[remote \"origin\"]\nfetch = +refs/heads/*:refs/heads/*\n", false},
        {NULL, "[remote \"origin\"]\npush = +refs/*:refs/*\n", false},
        {NULL, "[remote \"origin\"]\nmirror = true\n", false},
        {NULL, FORK "fetch = +refs/heads/*:refs/remotes/origin/*\n", false},
        {NULL, FORK "[remote]\npushDefault = fork\n", false},
        {NULL, FORK "[branch \"main\"]\nremote = fork\n", false},
        {NULL, FORK "[branch \"old\"]\nremote = fork\n", false},
        {NULL, "[branch \"new\"]\nremote = folder\n", false},
        {NULL, FORK "prune = true\npushurl = https://c/\n", true},
        {NULL, "[remote \"../folder\"]\nprune = true\n", false},
        {NULL, "[remote \"folder\"]\npushurl = https://b/\n", false},
        {NULL, "[remote \"folder\"]\nurl = /refused\nfetch = +refs/heads/*:refs/remotes/folder/*\n", false},
        {"pushRemote = origin\n", "", false},
        {NULL, "[extensions]\nrefStorage = files:///elsewhere\n", false},
        {NULL, "[extensions]\nobjectFormat = sha256\n", false},
        {NULL, "[core]\nhooksPath = a\n", false},
        {"hooksPath = b\n", "", false},
        {"hooksPath = a\nhooksPath = b", "hooksPath = b\nhooksPath = a", false},
        {"hooksPath = b\n[include]\npath = more", "[include]\npath = more\n[core]\nhooksPath = b", false},
    };
    GitConfigPlace place = {.path = ".git/config", .checked_out = "main"};
    AUTO_BUFFER Buffer before = {0};
    buffer_append_text(&before, PERSONS);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *at = cases[i].from ? strstr(before.data, cases[i].from) : before.data + before.length;
        AUTO_BUFFER Buffer now = {0}, mended = {0}, unused = {0};
        AUTO_GIT_CONFIG GitConfig unsafe = {0}, still_unsafe = {0};
        text_append(&now, "%.*s%s%s[user]\nname = Kept\n", (int)(at - before.data), before.data, cases[i].to,
                    at + (cases[i].from ? strlen(cases[i].from) : 0));
        assert_true(git_config_judge_at(&place, &before, &now, &unsafe, &mended));
        if ((unsafe.count == 0) != cases[i].harmless)
            fail_msg("%s is misjudged", now.data);
        if (cases[i].harmless)
            continue;
        assert_true(git_config_judge_at(&place, &before, &mended, &still_unsafe, &unused));
        assert_int_equal(still_unsafe.count, 0);
        assert_contains(mended.data, "Kept");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_config_is_read_as_git_reads_it),
        cmocka_unit_test(test_only_settings_that_run_nothing_are_harmless),
        cmocka_unit_test(test_changes_are_judged_against_the_persons_file_and_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
