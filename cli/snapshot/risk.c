#include "cli/snapshot/risk.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/git/entries.h"
#include "cli/snapshot/risk_names.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// Characters beyond ASCII that Unicode's case folding turns into ASCII letters.
static const char *const foldings[][2] = {
    {"\u017f", "s"},  {"\u212a", "k"},   {"\u00df", "ss"},  {"\u1e9e", "ss"}, {"\ufb00", "ff"}, {"\ufb01", "fi"},
    {"\ufb02", "fl"}, {"\ufb03", "ffi"}, {"\ufb04", "ffl"}, {"\ufb05", "st"}, {"\ufb06", "st"},
};

static char lower(char character) {
    return (char)(character >= 'A' && character <= 'Z' ? character - 'A' + 'a' : character);
}

// HFS+ leaves these out when it compares names.
static bool is_ignorable(uint32_t character) {
    return (character >= 0x200c && character <= 0x200f) || (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x206a && character <= 0x206f) || character == 0xfeff;
}

// Returns how many bytes it took.
static size_t fold_character(const char *at, Buffer *folded) {
    for (size_t i = 0; i < COUNT_OF(foldings); i++) {
        if (text_starts_with(at, foldings[i][0])) {
            buffer_append_text(folded, foldings[i][1]);
            return strlen(foldings[i][0]);
        }
    }
    uint32_t character = 0;
    size_t size = text_decode(at, strnlen(at, 4), &character);
    if (size && is_ignorable(character))
        return size;
    buffer_append(folded, at, 1);
    return 1;
}

void risk_fold(const char *path, Buffer *folded) {
    while (*path) {
        char *room = buffer_reserve(folded, strlen(path));
        size_t length = 0;
        for (; *path && (unsigned char)*path < 0x80; path++)
            room[length++] = lower(*path);
        buffer_commit(folded, length);
        if (*path)
            path += fold_character(path, folded);
    }
}

static const char *next_component(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : NULL;
}

const char *risk_inside_git(const char *path) {
    const char *inside = NULL;
    for (const char *at = path; at; at = next_component(at)) {
        size_t length = strcspn(at, "/");
        if (git_name_is_dot_git(at, length))
            inside = at + length + (at[length] == '/');
    }
    return inside;
}

// How much of a path a pattern must cover.
typedef enum { MATCH_WHOLE, MATCH_FOLDER, MATCH_EITHER } Extent;

// One pattern, which ends at a space or a NUL. Returns where the match ends in `path`, or NULL.
static const char *match(const char *pattern, const char *path, Extent extent) {
    for (; *pattern && *pattern != ' ' && *pattern != '*'; pattern++, path++)
        if (*pattern != *path)
            return NULL;
    if (*pattern != '*')
        return (*path == '\0' && extent != MATCH_FOLDER) || (*path == '/' && extent != MATCH_WHOLE) ? path : NULL;
    if (pattern[1] == '*')
        return path + strlen(path);
    bool ends_pattern = pattern[1] == ' ' || pattern[1] == '\0';
    for (;; path++) {
        const char *end = ends_pattern || *path == pattern[1] ? match(pattern + 1, path, extent) : NULL;
        if (end || *path == '\0' || *path == '/')
            return end;
    }
}

static const char *match_any(const char *patterns, const char *path, Extent extent) {
    for (const char *at = patterns; at; at = strchr(at, ' ')) {
        at += *at == ' ';
        const char *end = *at == *path || *at == '*' ? match(at, path, extent) : NULL;
        if (end)
            return end;
    }
    return NULL;
}

static Risk look_up(const RiskNames *rows, const char *path, Extent extent) {
    while (rows->risk && !match_any(rows->patterns, path, extent))
        rows++;
    return rows->risk;
}

static Risk classify_git_entry(GitEntry entry) {
    switch (entry.kind) {
    case GIT_ENTRY_HOOK:
        return RISK_GIT_HOOK;
    case GIT_ENTRY_CONFIG:
    case GIT_ENTRY_OVERRIDE:
        return RISK_GIT_CONFIG;
    case GIT_ENTRY_COMMANDS:
        return RISK_GIT_REBASE;
    case GIT_ENTRY_POINTER:
        return RISK_GIT_LOCATION;
    default:
        return git_entry_is_data(entry.kind) ? RISK_NONE : RISK_GIT_UNKNOWN;
    }
}

Risk risk_classify_in_repository(const char *inside) {
    AUTO_BUFFER Buffer buffer = {0};
    risk_fold(inside, &buffer);
    const char *folded = buffer_text(&buffer);
    // Where case is ignored, git obeys refs/Replace as it does refs/replace.
    Risk risk = classify_git_entry(git_entry_classify(folded, S_IFREG));
    if (risk && risk != RISK_GIT_UNKNOWN)
        return risk;
    risk = classify_git_entry(git_entry_classify(inside, S_IFREG));
    if (risk != RISK_GIT_UNKNOWN)
        return risk;
    // Git reads nothing there, and the guard has told of it already.
    if (text_starts_with(git_entry_classify(inside, S_IFREG).inner, SET_ASIDE_PREFIX))
        return RISK_NONE;
    // Something else in place of one of git's folders.
    if (match_any("hooks", path_name(folded), MATCH_WHOLE))
        return RISK_GIT_HOOK;
    return match_any("modules worktrees", path_name(folded), MATCH_WHOLE) ? RISK_GIT_LOCATION : risk;
}

// What acts as soon as the person enters a folder or opens it, even if that lies in a cache.
static bool acts_on_entry(Risk risk) {
    return risk == RISK_POLICY || risk == RISK_SHELL || risk == RISK_EDITOR || risk == RISK_AGENT;
}

// `path` starts at a name with a dot, which is no folder of output or of work trees.
static Risk classify_dot_path(const char *path) {
    Risk risk = look_up(risk_dot_paths, path, MATCH_EITHER);
    // In a folder of instructions, an agent obeys a README as it does any other file.
    if (risk != RISK_INSTRUCTIONS && match_any(risk_inert_dot_paths, path, MATCH_WHOLE))
        return RISK_NONE;
    return risk ? risk : RISK_UNLISTED;
}

static Risk classify_in_work_tree(const char *path) {
    if (match_any(risk_markers, path_name(path), MATCH_WHOLE))
        return RISK_NONE;
    bool is_settings = match_any(risk_settings_formats, path, MATCH_WHOLE) && path[0] != '.' &&
                       !match_any(risk_manifests, path, MATCH_WHOLE);
    bool in_output = false;
    for (const char *at = path; at; at = next_component(at)) {
        if (match_any(risk_package_folders, at, MATCH_FOLDER))
            return RISK_NONE;
        const char *output = match_any(risk_output_folders, at, MATCH_FOLDER);
        const char *trees = *at == '.' ? match_any(risk_work_tree_folders, at, MATCH_FOLDER) : NULL;
        if (output || trees) {
            in_output |= output != NULL;
            at = output ? output : trees;
            continue;
        }
        Risk risk = *at == '.' ? classify_dot_path(at) : look_up(risk_plain_paths, at, MATCH_WHOLE);
        if (risk && (!in_output || acts_on_entry(risk)))
            return risk;
    }
    return is_settings ? RISK_UNLISTED : RISK_NONE;
}

Risk risk_classify(const char *path, bool is_folder) {
    const char *inside = risk_inside_git(path);
    bool is_dot_git = inside && !*inside;
    if (is_dot_git && strchr(path, '/'))
        return RISK_NESTED_REPOSITORY;
    if (is_dot_git)
        return is_folder ? RISK_NONE : RISK_GIT_LOCATION;
    if (is_folder || strcmp(path, ".") == 0)
        return RISK_NONE;
    if (inside)
        return risk_classify_in_repository(inside);
    AUTO_BUFFER Buffer buffer = {0};
    risk_fold(path, &buffer);
    const char *folded = buffer_text(&buffer);
    // Git takes any folder with a HEAD, objects and refs for a bare repository, and obeys the config beside them.
    return strcmp(path_name(folded), "head") == 0 ? RISK_NESTED_REPOSITORY : classify_in_work_tree(folded);
}

Risk risk_classify_below(const char *path) {
    AUTO_FREE char *below = path_join(path, "file");
    return risk_classify(below, false);
}

// The last name of each of risk_plain_paths, listed under the character that it ends with.
static const StringList *list_plain_names(char last) {
    static StringList names[128];
    static bool is_listed;
    for (const RiskNames *row = risk_plain_paths; row->risk && !is_listed; row++) {
        AUTO_LIST StringList patterns = {0};
        list_split(&patterns, row->patterns, ' ');
        for (size_t i = 0; i < patterns.count; i++) {
            const char *name = path_name(patterns.items[i]);
            if (strcmp(name, "**") != 0)
                list_add(&names[(size_t)name[strlen(name) - 1]], name);
        }
    }
    is_listed = true;
    return &names[(size_t)last];
}

static bool is_plain_name(const char *folded, char last) {
    const StringList *names = list_plain_names(last);
    for (size_t i = 0; i < names->count; i++)
        if (match(names->items[i], folded, MATCH_WHOLE))
            return true;
    return false;
}

bool risk_name_may_count(const char *name) {
    char folded[NAME_MAX + 1];
    size_t length = 0;
    for (; name[length]; length++) {
        if ((unsigned char)name[length] >= 0x80 || length == NAME_MAX)
            return true;
        folded[length] = lower(name[length]);
    }
    folded[length] = '\0';
    if (length == 0 || folded[0] == '.' || strcmp(folded, "head") == 0)
        return true;
    return is_plain_name(folded, folded[length - 1]) || is_plain_name(folded, '*');
}

bool risk_may_restrain(const char *path) {
    AUTO_BUFFER Buffer folded = {0};
    risk_fold(path, &folded);
    if (!risk_classify(path, false))
        return false;
    if (path_below(buffer_text(&folded), ".git/hooks"))
        return true;
    for (const char *at = buffer_text(&folded); at; at = next_component(at))
        if (match_any(risk_restraints, at, MATCH_WHOLE))
            return true;
    return false;
}

bool risk_is_package_folder(const char *name) {
    return match_any(risk_package_folders, name, MATCH_WHOLE) != NULL;
}

const char *risk_describe(Risk risk) {
    static const char *const words[RISK_COUNT] = {
        [RISK_NONE] = "harmless",
        [RISK_GIT_HOOK] = "git hook",
        [RISK_GIT_CONFIG] = "git configuration",
        [RISK_GIT_LOCATION] = "sends git to another repository",
        [RISK_GIT_REBASE] = "steps of a git rebase",
        [RISK_GIT_UNKNOWN] = "not one of git's own files",
        [RISK_NESTED_REPOSITORY] = "nested repository",
        [RISK_POLICY] = "sandvault policy",
        [RISK_PROGRAM] = "on your PATH",
        [RISK_SHELL] = "read by your shell",
        [RISK_EDITOR] = "editor tasks or settings",
        [RISK_AGENT] = "an agent's hooks or tools",
        [RISK_LINK_OUT] = "link out of the project",
        [RISK_LINK_TO_FLAGGED] = "link to a flagged place",
        [RISK_INSTRUCTIONS] = "an agent's instructions",
        [RISK_CI] = "run by CI",
        [RISK_SETTINGS] = "a tool's settings",
        [RISK_UNLISTED] = "may be a tool's settings",
    };
    return words[risk];
}
