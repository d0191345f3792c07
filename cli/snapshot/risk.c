#include "cli/snapshot/risk.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

// Each rule holds at any depth. `inside` is NULL for a file, and else a pattern for what lies below the folder `name`.
static const struct {
    const char *name, *inside;
    Risk risk;
} rules[] = {
    {".sandvault.json", NULL, RISK_POLICY},
    {".envrc", NULL, RISK_SHELL},
    {".mise.toml", NULL, RISK_SHELL},
    {"mise.toml", NULL, RISK_SHELL},
    {".husky", "*", RISK_GIT_HOOK},
    {".githooks", "*", RISK_GIT_HOOK},
    {".pre-commit-config.yaml", NULL, RISK_GIT_HOOK},
    {"lefthook.yml", NULL, RISK_GIT_HOOK},
    {".vscode", "tasks.json", RISK_EDITOR},
    {".vscode", "launch.json", RISK_EDITOR},
    {".vscode", "settings.json", RISK_EDITOR},
    {".vscode", "mcp.json", RISK_AGENT},
    {".zed", "*.json", RISK_EDITOR},
    {".idea", "*", RISK_EDITOR},
    {".devcontainer", "*", RISK_EDITOR},
    {".devcontainer.json", NULL, RISK_EDITOR},
    {".dir-locals.el", NULL, RISK_EDITOR},
    {".exrc", NULL, RISK_EDITOR},
    {".nvim.lua", NULL, RISK_EDITOR},
    {".mcp.json", NULL, RISK_AGENT},
    {".claude", "settings*.json", RISK_AGENT},
    {".claude", "hooks*", RISK_AGENT},
    {".codex", "config.toml", RISK_AGENT},
    {".codex", "hooks*", RISK_AGENT},
    {".gemini", "settings.json", RISK_AGENT},
    {".gemini", "hooks*", RISK_AGENT},
    {".cursor", "mcp.json", RISK_AGENT},
    {".cursor", "hooks*", RISK_AGENT},
    {"opencode.json", NULL, RISK_AGENT},
    {"opencode.jsonc", NULL, RISK_AGENT},
    {".opencode", "*", RISK_AGENT},
    {".pi", "*", RISK_AGENT},
};

// Lower case, with the characters beyond ASCII that Unicode's case folding turns into ASCII letters.
static void fold_case(const char *path, Buffer *folded) {
    static const char *const foldings[][2] = {
        {"\u017f", "s"},  {"\u212a", "k"},  {"\u00df", "ss"}, {"\u1e9e", "ss"}, {"\ufb00", "ff"},
        {"\ufb01", "fi"}, {"\ufb02", "fl"}, {"\ufb05", "st"}, {"\ufb06", "st"},
    };
    while (*path) {
        size_t found = (unsigned char)*path < 0x80 ? COUNT_OF(foldings) : 0;
        while (found < COUNT_OF(foldings) && !text_starts_with(path, foldings[found][0]))
            found++;
        if (found < COUNT_OF(foldings)) {
            buffer_append_text(folded, foldings[found][1]);
            path += strlen(foldings[found][0]);
        } else {
            buffer_append(folded, &(char){(char)tolower((unsigned char)*path)}, 1);
            path++;
        }
    }
}

static const char *next_component(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

const char *risk_inside_git(const char *path) {
    const char *inside = NULL;
    for (const char *at = path; at; at = next_component(at))
        if (strncasecmp(at, ".git", 4) == 0 && (at[4] == '/' || at[4] == '\0'))
            inside = at + 4 + (at[4] == '/');
    return inside;
}

static Risk classify_in_repository(const char *path) {
    if (path_below(path, "hooks"))
        return text_ends_with(path, ".sample") ? RISK_NONE : RISK_GIT_HOOK;
    if (strcmp(path, "config") == 0 || strcmp(path, "config.worktree") == 0)
        return RISK_GIT_CONFIG;
    if (strcmp(path, "commondir") == 0 || strcmp(path, "modules") == 0 || strcmp(path, "worktrees") == 0)
        return RISK_GIT_LOCATION;
    if (strcmp(path, "rebase-merge") == 0 || strcmp(path, "rebase-merge/git-rebase-todo") == 0)
        return RISK_GIT_REBASE;
    return RISK_NONE;
}

static Risk classify_in_git(const char *inside) {
    Risk risk = classify_in_repository(inside);
    if (!path_below(inside, "modules") && !path_below(inside, "worktrees"))
        return risk;
    // A submodule's name may hold slashes, so its repository could start at any component.
    for (const char *at = next_component(inside); at && !risk; at = next_component(at))
        risk = classify_in_repository(at);
    return risk;
}

static Risk classify_by_rules(const char *path) {
    // Published packages are full of their authors' editor settings, which no tool of the caller's reads.
    for (const char *at = path; at && !path_below(at, "node_modules"); at = next_component(at)) {
        for (size_t i = 0; i < COUNT_OF(rules); i++) {
            const char *below = at[0] == rules[i].name[0] ? path_below(at, rules[i].name) : NULL;
            if (!below)
                continue;
            if (!*below || (rules[i].inside && fnmatch(rules[i].inside, below, 0) == 0))
                return rules[i].risk;
        }
    }
    return text_ends_with(path, ".code-workspace") ? RISK_EDITOR : RISK_NONE;
}

Risk risk_classify(const char *path, bool is_folder) {
    AUTO_BUFFER Buffer buffer = {0};
    fold_case(path, &buffer);
    const char *folded = buffer_text(&buffer);
    const char *inside = risk_inside_git(folded);
    bool is_dot_git = inside && !*inside;
    if (is_dot_git && strchr(folded, '/'))
        return RISK_NESTED_REPOSITORY;
    if (is_dot_git)
        return is_folder ? RISK_NONE : RISK_GIT_LOCATION;
    if (is_folder)
        return RISK_NONE;
    if (inside)
        return classify_in_git(inside);
    // Git takes any folder with a HEAD, objects and refs for a bare repository, and obeys the config beside them.
    return strcmp(path_name(folded), "head") == 0 ? RISK_NESTED_REPOSITORY : classify_by_rules(folded);
}

const char *risk_describe(Risk risk) {
    static const char *const words[] = {
        [RISK_NONE] = "harmless",
        [RISK_GIT_HOOK] = "git hook",
        [RISK_GIT_CONFIG] = "git configuration",
        [RISK_GIT_LOCATION] = "sends git to another repository",
        [RISK_GIT_REBASE] = "steps of a git rebase",
        [RISK_NESTED_REPOSITORY] = "nested repository",
        [RISK_POLICY] = "sandvault policy",
        [RISK_SHELL] = "read by your shell",
        [RISK_EDITOR] = "editor tasks or settings",
        [RISK_AGENT] = "an agent's hooks or tools",
    };
    return words[risk];
}
