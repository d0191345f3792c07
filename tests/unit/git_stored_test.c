#include "cli/git/entries.h"
#include "cli/git/stored.h"
#include "tests/unit/unit.h"

#define BUFFER(text) (&(Buffer){.data = (char *)(text), .length = strlen(text)})

static void test_only_options_that_run_and_write_nothing_are_safe(void **state) {
    static const struct {
        const char *inner, *text;
        bool is_safe;
    } cases[] = {
        {"rebase-merge/strategy", "ort\n", true},
        {"rebase-merge/strategy", "mine\n", false},
        {"rebase-merge/strategy", "ort\nmine\n", false},
        {"rebase-merge/strategy_opts", " --'find-renames=50%'\n", true},
        {"rebase-merge/strategy_opts", "$(x)\n", false},
        {"rebase-merge/gpg_sign_opt", "-SABCD1234\n", true},
        {"rebase-merge/gpg_sign_opt", "-S/home/ann/key\n", false},
        {"rebase-merge/autostash", "--index\n", false},
        {"rebase-apply/apply-opt", " '--whitespace=fix' '-p2' '--directory=lib'\n", true},
        {"rebase-apply/apply-opt", " '--unsafe-paths'\n", false},
        {"rebase-apply/apply-opt", " '--directory=../x'\n", false},
        {"rebase-apply/apply-opt", " '--reject'\\''--x'\n", false},
        {"sequencer/opts", "[options]\nsignoff = true\nstrategy = ort\n", true},
        {"sequencer/opts", "[options]\nstrategy = mine\n", false},
        {"sequencer/opts", "[include]\npath = x\n", false},
        {"BISECT_START", "main\n", true},
        {"BISECT_START", " --pathspec-from-file=/x\n", false},
        {"BISECT_NAMES", " '--' 'a b'\n", true},
        {"BISECT_NAMES", "$(x)\n", false},
        {"BISECT_TERMS", "bad\ngood\n", true},
        {"BISECT_TERMS", "../bad\ngood\n", false},
        {"reftable/tables.list", "0x01-0x02-ab.ref\n", true},
        {"reftable/tables.list", "../../other/a.ref\n", false},
        {"MERGE_RR", "ab12.1\tsrc/a", true},
        {"MERGE_RR", "ab12\t../a", false},
        {"MERGE_RR", "ab12\t.git/config", false},
        {"something else", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_LIST StringList paths = {0};
        if (git_stored_is_safe(cases[i].inner, BUFFER(cases[i].text), &paths) != cases[i].is_safe)
            fail_msg("%s with %s is misjudged", cases[i].inner, cases[i].text);
    }
}

static void test_a_todo_list_loses_only_new_commands(void **state) {
    const char *now = "pick ab one\nexec mine\n\tx a\n# exec b\n\rexec c\nexec\td\nnew e\n\nf -C cd two";
    AUTO_BUFFER Buffer kept = {0};
    assert_int_equal(git_todo_filter(BUFFER("exec mine\n"), BUFFER(now), &kept), 4);
    assert_string_equal(kept.data, "pick ab one\nexec mine\n# exec b\n\nf -C cd two");
}

#define LFS_START "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { printf >&2 \"\\n%s\\n\\n\" \""
#define LFS_END "\"; exit 2; }\ngit lfs pre-push \"$@\"\n"

static void test_a_hook_is_git_lfs_only_if_it_does_nothing_else(void **state) {
    assert_true(git_hook_is_lfs("pre-push", BUFFER(LFS_START "No 'git-lfs' (see; .git/hooks)." LFS_END)));
    assert_false(git_hook_is_lfs("pre-push", BUFFER(LFS_START "$(x)" LFS_END)));
    assert_false(git_hook_is_lfs("pre-push", BUFFER(LFS_START LFS_END "x\n")));
    assert_false(git_hook_is_lfs("pre-commit", BUFFER(LFS_START LFS_END)));
}

static void test_a_plain_path_stays_in_the_work_tree(void **state) {
    static const char *const plain[] = {"a", "a/b/", "...", ".github/a", "a..b"};
    static const char *const others[] = {"", "/a", "a//b", "./a", "a/..", "a/.GIT/b", ".git"};
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        assert_true(git_path_is_plain(plain[i]));
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(git_path_is_plain(others[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_options_that_run_and_write_nothing_are_safe),
        cmocka_unit_test(test_a_todo_list_loses_only_new_commands),
        cmocka_unit_test(test_a_hook_is_git_lfs_only_if_it_does_nothing_else),
        cmocka_unit_test(test_a_plain_path_stays_in_the_work_tree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
