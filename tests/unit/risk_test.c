#include "cli/snapshot/flagged.h"
#include "cli/snapshot/risk.h"
#include "lib/base/error.h"
#include "lib/base/list.h"
#include "lib/base/path.h"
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
        {".github/config", RISK_UNLISTED},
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

static void check_all(const char *paths, bool is_flagged) {
    AUTO_LIST StringList list = {0};
    list_split(&list, paths, ' ');
    for (size_t i = 0; i < list.count; i++) {
        const char *path = list.items[i];
        Risk risk = risk_classify(path, false);
        if ((risk != RISK_NONE) != is_flagged)
            fail_msg("%s is classed as: %s", path, risk_describe(risk));
        // The scan of a session with no snapshot skips by these two.
        AUTO_FREE char *folder = string_format("%.*s", (int)(path_name(path) - path - 1), path);
        if (risk && strchr(path, '/') && !risk_name_may_count(path_name(path)) && !risk_classify_below(folder))
            fail_msg("a scan would pass over %s", path);
    }
}

static void settings_are_flagged_whether_or_not_they_are_listed(void **state) {
    check_all(
        "mise.local.toml .cargo/config.toml .claude/commands/x.md .github/workflows/x.yml .npmrc .yarnrc.yml "
        ".tool-versions rust-toolchain.toml .gitattributes .gitmodules lefthook-local.yaml eslint.config.js "
        "pyrightconfig.json .env .env.local CLAUDE.md web/vite.config.ts web/lefthook.yml a/mise/config.toml "
        "a/mise-tasks/deep/x gradle/wrapper/gradle-wrapper.jar .yarn/releases/yarn.cjs .direnv/flake-profile.rc "
        ".claude/commands/README.md .github/copilot-instructions.md .claude/worktrees .wt/a/.envrc "
        ".claude/worktrees/x/.claude/settings.json .cache/.envrc vendor/a/b/.envrc .vscode/node_modules/x .cachedrc "
        ".newtoolrc a/b/.newtool/x.txt newtool.toml newtool.yaml newtoolconfig.json a/newtool.config.mjs "
        ".clinerules/README.md a/mise a/mise/tasks a/gradle",
        true);
}

static void an_ordinary_days_files_are_not(void **state) {
    check_all("src/main.c src/config.js README.md package.json package-lock.json pnpm-lock.yaml Cargo.toml Makefile "
              "pyproject.toml setup.py go.mod Dockerfile docker-compose.yml tsconfig.json data.json config.yaml "
              "locales/en.yml tests/cases/a.toml .gitignore .dockerignore .editorconfig logs/.gitkeep .idea/.gitignore "
              ".env.example .DS_Store src/.main.c.swp .coverage .coverage.host.1 .eslintcache .changeset/brave-cats.md "
              ".pytest_cache/v/cache/lastfailed .mypy_cache/3.11/os.json .ruff_cache/1/2 .next/server/app.js "
              ".next/standalone/.env .gradle/8.5/gc.properties .venv/bin/activate .env/bin/activate .tox/py/.lock "
              "venv/lib/python3.11/site-packages/numpy/.dylibs/x node_modules/.bin/tsc node_modules/a/.eslintrc "
              "target/.rustc_info.json target/debug/.cargo-lock target/debug/.fingerprint/a-1/lib-a "
              "vendor/github.com/a/b/.travis.yml .github/ISSUE_TEMPLATE/bug.yml .wt/a/src/main.c "
              ".claude/worktrees/x/src/main.c",
              false);
}

static void in_a_repository_only_gits_own_data_is_inert(void **state) {
    static const char *const inert[] = {
        ".git/index",     ".git/objects/ab/cdef",  ".git/logs/HEAD",        ".git/COMMIT_EDITMSG",
        ".git/ORIG_HEAD", ".git/worktrees/a/HEAD", ".git/refs/heads/.envrc"};
    static const char *const risky[] = {".git/novel",           ".git/info/attributes", ".git/objects/info/alternates",
                                        ".git/refs/Replace/ab", ".git/sequencer/todo",  ".g\u200cit/config"};
    for (size_t i = 0; i < COUNT_OF(inert); i++)
        assert_int_equal(risk_classify(inert[i], false), RISK_NONE);
    for (size_t i = 0; i < COUNT_OF(risky); i++)
        assert_int_not_equal(risk_classify(risky[i], false), RISK_NONE);
}

static void a_flood_of_one_kind_does_not_hide_another(void **state) {
    AUTO_FLAGGED FlaggedList list = {0};
    for (int i = 0; i < 100; i++) {
        AUTO_FREE char *apart = string_format("a%d/.envrc", i);
        AUTO_FREE char *together = string_format(".claude/commands/%d.md", i);
        flagged_add(&list, apart, RISK_SHELL, "shell");
        flagged_add(&list, together, RISK_AGENT, "agent");
    }
    flagged_add(&list, "z/.newrc", RISK_UNLISTED, "unlisted");
    assert_int_equal(flagged_shorten(&list), 72);
    assert_int_equal(list.items[0].count, 100);
    assert_string_equal(list.items[list.count - 1].path, "z/.newrc");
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
        cmocka_unit_test(settings_are_flagged_whether_or_not_they_are_listed),
        cmocka_unit_test(an_ordinary_days_files_are_not),
        cmocka_unit_test(in_a_repository_only_gits_own_data_is_inert),
        cmocka_unit_test(a_flood_of_one_kind_does_not_hide_another),
        cmocka_unit_test(a_link_in_place_of_a_watched_folder_is_risky_and_the_folder_is_not),
        cmocka_unit_test(spellings_that_a_mac_takes_for_the_same_name_are_caught),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
