#include <sys/stat.h>

#include "cli/git/entries.h"
#include "lib/base/error.h"
#include "tests/unit/unit.h"

static void test_each_name_has_its_meaning(void **state) {
    static const struct {
        const char *path;
        mode_t type;
        GitEntryKind kind;
    } cases[] = {
        {"HEAD", S_IFREG, GIT_ENTRY_HEAD},
        {"HEAD", S_IFLNK, GIT_ENTRY_UNKNOWN},
        {"HEAD", S_IFDIR, GIT_ENTRY_UNKNOWN},
        {"HEAD.lock", S_IFREG, GIT_ENTRY_TEMPORARY},
        {"CONFIG", S_IFREG, GIT_ENTRY_UNKNOWN},
        {"config", S_IFIFO, GIT_ENTRY_UNKNOWN},
        {"ORIG_HEAD", S_IFREG, GIT_ENTRY_ROOT_REF},
        {"logs/HEAD", S_IFREG, GIT_ENTRY_LOG},
        {"logs/refs/heads/a/b", S_IFREG, GIT_ENTRY_LOG},
        {"refs/heads/config", S_IFREG, GIT_ENTRY_REF},
        {"refs/heads/a.lock", S_IFREG, GIT_ENTRY_TEMPORARY},
        {"refs/replace/ab12", S_IFREG, GIT_ENTRY_OVERRIDE},
        {"objects/ab", S_IFDIR, GIT_ENTRY_FOLDER},
        {"objects/ab/cdef", S_IFREG, GIT_ENTRY_OBJECT},
        {"objects/ab/x", S_IFREG, GIT_ENTRY_UNKNOWN},
        {"objects/ab/tmp_obj_Xy12", S_IFREG, GIT_ENTRY_TEMPORARY},
        {"objects/pack/pack-ab.pack", S_IFREG, GIT_ENTRY_OBJECT},
        {"objects/pack/.tmp-12-pack-ab.pack", S_IFREG, GIT_ENTRY_TEMPORARY},
        {"objects/tmp_objdir-incoming-x/ab/cd", S_IFREG, GIT_ENTRY_TEMPORARY},
        {"objects/info/commit-graph", S_IFREG, GIT_ENTRY_CACHE},
        {"objects/info/alternates", S_IFREG, GIT_ENTRY_POINTER},
        {"hooks/pre-commit", S_IFREG, GIT_ENTRY_HOOK},
        {"hooks/pre-commit.sample", S_IFREG, GIT_ENTRY_NOTE},
        {"hooks/pre-commit.d/a.sample", S_IFREG, GIT_ENTRY_HOOK},
        {"hooks/pre-commit.d/a.lock", S_IFREG, GIT_ENTRY_HOOK},
        {"rebase-merge/git-rebase-todo", S_IFREG, GIT_ENTRY_COMMANDS},
        {"rebase-merge/done", S_IFREG, GIT_ENTRY_STATE},
        {"rebase-apply/0001", S_IFREG, GIT_ENTRY_STATE},
        {"rebase-apply/other", S_IFREG, GIT_ENTRY_UNKNOWN},
        {"rebase-merge/.git-rebase-todo.swp", S_IFREG, GIT_ENTRY_NOTE},
        {"remotes/origin", S_IFREG, GIT_ENTRY_OVERRIDE},
        {"reftable/tables.list", S_IFREG, GIT_ENTRY_REFTABLE},
        {"worktrees/a", S_IFDIR, GIT_ENTRY_FOLDER},
        {"worktrees/a/gitdir", S_IFREG, GIT_ENTRY_POINTER},
        {"worktrees/a/modules/b/config", S_IFREG, GIT_ENTRY_CONFIG},
        {"modules/libs/foo", S_IFDIR, GIT_ENTRY_FOLDER},
        {"modules/libs/foo/index", S_IFREG, GIT_ENTRY_INDEX},
        {"modules/libs/refs/config", S_IFREG, GIT_ENTRY_CONFIG},
        {"modules/a/modules/b/hooks/x", S_IFREG, GIT_ENTRY_HOOK},
        {"modules/a/other", S_IFREG, GIT_ENTRY_UNKNOWN},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (git_entry_classify(cases[i].path, cases[i].type).kind != cases[i].kind)
            fail_msg("%s is misjudged", cases[i].path);
}

static void test_the_inner_path_is_within_the_innermost_repository(void **state) {
    assert_string_equal(git_entry_classify("refs/heads/a", S_IFREG).inner, "refs/heads/a");
    assert_string_equal(git_entry_classify("worktrees/a/HEAD", S_IFREG).inner, "HEAD");
    assert_string_equal(git_entry_classify("modules/libs/a/logs/HEAD", S_IFREG).inner, "logs/HEAD");
}

static void test_dot_git_is_known_in_every_spelling(void **state) {
    assert_true(git_name_is_dot_git(".GiT/x", 4));
    assert_true(git_name_is_dot_git(".g\xe2\x80\x8cit", 7));
    assert_false(git_name_is_dot_git(".github", 7));
    assert_false(git_name_is_dot_git(".gi", 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_name_has_its_meaning),
        cmocka_unit_test(test_the_inner_path_is_within_the_innermost_repository),
        cmocka_unit_test(test_dot_git_is_known_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
