#include "cli/snapshot/risk.h"
#include "lib/base/error.h"
#include "tests/unit/unit.h"

static void files_that_make_tools_run_code_are_told_from_their_harmless_neighbours(void **state) {
    static const struct {
        const char *path;
        Risk risk;
    } cases[] = {
        {".git/hooks/pre-commit", RISK_GIT_HOOK},
        {".git/hooks/pre-commit.sample", RISK_NONE},
        {".git/modules/vendor/zlib/hooks/post-checkout", RISK_GIT_HOOK},
        {"vendor/zlib/.git/hooks/post-checkout", RISK_GIT_HOOK},
        {"src/hooks/use_state.js", RISK_NONE},
        {".git/config", RISK_GIT_CONFIG},
        {".git/worktrees/next/config.worktree", RISK_GIT_CONFIG},
        {".git/refs/heads/config", RISK_NONE},
        {".git/commondir", RISK_GIT_LOCATION},
        {".git/rebase-merge/git-rebase-todo", RISK_GIT_REBASE},
        {".git/HEAD", RISK_NONE},
        {"docs/bare/HEAD", RISK_NESTED_REPOSITORY},
        {"node_modules/left-pad/.git", RISK_NESTED_REPOSITORY},
        {".github/config", RISK_NONE},
        {".sandvault.json", RISK_POLICY},
        {"services/api/.envrc", RISK_SHELL},
        {".envrc.example", RISK_NONE},
        {".vscode/tasks.json", RISK_EDITOR},
        {".vscode/extensions.json", RISK_NONE},
        {"node_modules/left-pad/.vscode/tasks.json", RISK_NONE},
        {".claude/settings.local.json", RISK_AGENT},
        {".claude/hooks/deep/check.sh", RISK_AGENT},
        {".claude/notes.md", RISK_NONE},
        {"", RISK_NONE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (risk_classify(cases[i].path, false) != cases[i].risk)
            fail_msg("%s is classed as: %s", cases[i].path, risk_describe(risk_classify(cases[i].path, false)));
}

static void a_link_in_place_of_a_watched_folder_is_risky_and_the_folder_is_not(void **state) {
    static const char *const paths[] = {".git", ".git/hooks", ".git/modules", ".vscode", ".claude", ".claude/hooks"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        assert_int_not_equal(risk_classify(paths[i], false), RISK_NONE);
        assert_int_equal(risk_classify(paths[i], true), RISK_NONE);
    }
    assert_int_equal(risk_classify("vendor/.git", true), RISK_NESTED_REPOSITORY);
}

static void spellings_that_a_mac_takes_for_the_same_name_are_caught(void **state) {
    assert_int_equal(risk_classify(".GIT/Hooks/pre-push", false), RISK_GIT_HOOK);
    assert_int_equal(risk_classify(".git/con\ufb01g", false), RISK_GIT_CONFIG);
    assert_int_equal(risk_classify(".v\u017fcode/tas\u212as.json", false), RISK_EDITOR);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_that_make_tools_run_code_are_told_from_their_harmless_neighbours),
        cmocka_unit_test(a_link_in_place_of_a_watched_folder_is_risky_and_the_folder_is_not),
        cmocka_unit_test(spellings_that_a_mac_takes_for_the_same_name_are_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
