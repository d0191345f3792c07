// The tables of cases behind what comes back of a repository.
#include "cli/git/refs.h"
#include "cli/snapshot/strict_parts.h"
#include "tests/unit/unit.h"

#define ID "1234567890123456789012345678901234567890"

static void test_names_of_refs(void **state) {
    static const char *const allowed[] = {"HEAD",
                                          "refs/stash",
                                          "refs/heads/main",
                                          "refs/heads/a/-b",
                                          "refs/tags/v1.0",
                                          "refs/heads/naïve",
                                          "refs/notes/commits",
                                          "refs/remotes/origin/HEAD",
                                          "refs/pull/1/head"};
    static const char *const refused[] = {"config",
                                          "refs/main",
                                          "refs/stash/a",
                                          "refs/heads/../../hooks/x",
                                          "refs/heads//a",
                                          "refs/heads/a/",
                                          "refs/heads/.a",
                                          "refs/heads/a.lock",
                                          "refs/heads/a.lock/b",
                                          "refs/heads/a.",
                                          "refs/heads/a b",
                                          "refs/heads/a\nb",
                                          "refs/heads/a@{1}",
                                          "refs/heads/-a",
                                          "refs/heads/HEAD",
                                          "refs/replace/" ID,
                                          "refs/REPLACE/" ID,
                                          "refs/re\u200cplace/" ID};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (strict_check_ref_name(allowed[i]))
            fail_msg("%s is refused", allowed[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (!strict_check_ref_name(refused[i]))
            fail_msg("%s is allowed", refused[i]);
}

static void test_values_of_refs(void **state) {
    static const char *const cases[][2] = {
        {ID "\n", ID},
        {ID "0\n", ""},
        {ID " more\n", ""},
        {"ref:refs/heads/a\r\n", "ref: refs/heads/a"},
        {"ref: ../config\n", ""},
        {"ref: refs/heads/a\nmore\n", ""},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUFFER Buffer text = {0};
        buffer_append_text(&text, cases[i][0]);
        AUTO_FREE char *value = git_ref_parse(&text, GIT_SHA1_BYTES);
        assert_string_equal(value, cases[i][1]);
    }
}

static void test_a_line_of_a_log_loses_its_control_characters(void **state) {
    AUTO_JSON *entry = git_log_parse_line(ID " " ID " Ann <a@b> 17 -0130\tOn main: \033[2J\xc2\x9b", GIT_SHA1_BYTES);
    AUTO_BUFFER Buffer log = {0};
    git_log_append_line(&log, ID, entry);
    assert_string_equal(log.data, ID " " ID " Ann <a@b> 17 -0130\tOn main:  [2J \n");
    assert_null(git_log_parse_line(ID " " ID " Ann <a@b> never +0000\tx", GIT_SHA1_BYTES));
}

static bool is_sound(const char *path, uint32_t mode) {
    return strict_is_sound_entry(&(GitIndexEntry){.path = (char *)path, .mode = mode, .id = ID});
}

static void test_paths_in_the_index(void **state) {
    static const char *const allowed[] = {"a", "a/b", ".gitignore", ".github/x", "...", "a.git/b", "a\nb", "a:b"};
    static const char *const refused[] = {"/a",
                                          "a/",
                                          "a//b",
                                          "./a",
                                          "a/../b",
                                          "..",
                                          ".git",
                                          ".git/config",
                                          "a/.GiT/config",
                                          ".g\u200cit/config",
                                          ".git ./config",
                                          "GIT~1/config",
                                          ".git\\config",
                                          ".git::$INDEX_ALLOCATION/config"};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        if (!is_sound(allowed[i], GIT_MODE_FILE))
            fail_msg("%s is refused", allowed[i]);
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (is_sound(refused[i], GIT_MODE_FILE))
            fail_msg("%s is allowed", refused[i]);
    assert_true(is_sound("a", GIT_MODE_GITLINK));
    assert_false(is_sound("a", 0104755));
    assert_false(is_sound(".gitmodules", GIT_MODE_LINK));
}

static void test_names_that_a_mac_takes_for_those_of_git(void **state) {
    assert_true(strict_marks_repository("Head"));
    assert_true(strict_marks_repository("ref\u017f"));
    assert_true(strict_marks_repository("\u200cobjects"));
    assert_false(strict_marks_repository("header"));
    assert_false(strict_is_foreign_name("HOO\u212aS"));
    assert_false(strict_is_foreign_name("merge_head"));
    assert_true(strict_is_foreign_name("main"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_of_refs),
        cmocka_unit_test(test_values_of_refs),
        cmocka_unit_test(test_a_line_of_a_log_loses_its_control_characters),
        cmocka_unit_test(test_paths_in_the_index),
        cmocka_unit_test(test_names_that_a_mac_takes_for_those_of_git),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
