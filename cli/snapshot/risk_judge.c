#include "cli/snapshot/risk_judge.h"

#include <fnmatch.h>
#include <string.h>

#include "cli/git/allowlist.h"
#include "cli/git/entries.h"
#include "cli/git/stored.h"
#include "cli/snapshot/search_path.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

void risk_judge_snapshots(RiskJudge *judge, const RiskSetting *setting, ObjectStore *store, const Snapshot *before,
                          const Snapshot *after, const Snapshot *now) {
    const char *project = setting->project ? setting->project : "/dev/null/project";
    *judge = (RiskJudge){
        .setting = {project, setting->on_path, setting->needs_apply},
        .before = risk_tree_of_snapshot(project, store, before),
        .after = risk_tree_of_snapshot(project, store, after),
        .now = risk_tree_of_snapshot(project, store, now),
    };
    judge->after.was_elsewhere = setting->needs_apply;
}

void risk_judge_folder(RiskJudge *judge, const RiskSetting *setting, int folder) {
    RiskTree tree = risk_tree_of_folder(setting->project, folder);
    *judge = (RiskJudge){.setting = *setting, .before = tree, .after = tree, .now = tree};
    judge->watch = risk_watch_start(&judge->now, setting->on_path);
}

// Finding the links takes a pass over the snapshot, which a session that changed nothing is spared.
static const RiskWatch *find_watch(RiskJudge *judge) {
    if (judge->watch.tree)
        return &judge->watch;
    AUTO_LIST StringList on_path = {0};
    search_path_find(judge->setting.project, &on_path);
    if (judge->setting.on_path)
        list_extend(&on_path, judge->setting.on_path);
    judge->watch = risk_watch_start(&judge->now, &on_path);
    risk_watch_all_links(&judge->watch);
    return &judge->watch;
}

static char *parent_of(const char *path) {
    const char *name = path_name(path);
    return name == path ? string_copy(".") : string_format("%.*s", (int)(name - path - 1), path);
}

// `written` is a path in a file of git's, which counts from `folder`. Git takes the line ending off, and nothing else.
static char *resolve_pointer(RiskTree *tree, const char *folder, const char *written) {
    size_t length = strlen(written);
    while (length && (written[length - 1] == '\n' || written[length - 1] == '\r'))
        length--;
    AUTO_FREE char *path = string_format("%s/%.*s", written[0] == '/' ? "" : folder, (int)length, written);
    return risk_tree_resolve(tree, path, NULL);
}

// The folder in one of the project's repositories that the .git file in `folder` names, if it is a worktree's or a
// submodule's. What lies there is judged as git's own files are.
static char *find_git_folder(RiskTree *tree, const char *folder) {
    AUTO_FREE char *pointer = path_join(folder, ".git");
    AUTO_BUFFER Buffer text = {0};
    if (risk_tree_kind(tree, pointer) != ENTRY_FILE || !risk_tree_read(tree, pointer, &text))
        return NULL;
    if (!text_starts_with(buffer_text(&text), "gitdir: "))
        return NULL;
    AUTO_FREE char *target = resolve_pointer(tree, folder, text.data + strlen("gitdir: "));
    // Apply never copies such a file. It writes the project's real path there, or leaves the file behind.
    const char *own = tree->was_elsewhere ? strstr(text.data, "/.git/worktrees/") : NULL;
    if (!target && own)
        target = resolve_pointer(tree, ".", own + 1);
    const char *inside = target ? risk_inside_git(target) : NULL;
    if (!inside || !*inside)
        return NULL;
    AUTO_FREE char *config = path_join(inside, "config");
    return git_entry_classify(config, S_IFREG).kind == GIT_ENTRY_CONFIG ? TAKE(target) : NULL;
}

// If `path` lies in a linked worktree, the same path in the repository's main work tree. Else NULL.
static char *find_original(RiskTree *tree, const char *path) {
    AUTO_FREE char *folder = string_copy(path);
    for (char *slash = strrchr(folder, '/'); slash; slash = strrchr(folder, '/')) {
        *slash = '\0';
        AUTO_FREE char *git_folder = find_git_folder(tree, folder);
        const char *inside = git_folder ? risk_inside_git(git_folder) : NULL;
        if (!inside || fnmatch("worktrees/*", inside, FNM_PATHNAME) != 0)
            continue;
        // A worktree at .vscode would make settings out of ordinary files.
        if (risk_classify_below(folder))
            return NULL;
        int main_length = (int)(inside - git_folder) - (int)strlen(".git/");
        return string_format("%.*s%s", main_length, git_folder, path + strlen(folder) + 1);
    }
    return NULL;
}

// Whether a worktree has checked out just what the person already has.
static bool is_checked_out(RiskJudge *judge, const char *path, EntryKind kind) {
    AUTO_FREE char *original = find_original(&judge->after, path);
    if (!original || risk_tree_kind(&judge->before, original) != kind)
        return false;
    // Some names count only in certain folders.
    if (!risk_classify(original, false) && kind != ENTRY_LINK)
        return false;
    AUTO_BUFFER Buffer theirs = {0};
    AUTO_BUFFER Buffer ours = {0};
    if (!risk_tree_read(&judge->before, original, &theirs) || !risk_tree_read(&judge->after, path, &ours))
        return false;
    return text_buffers_equal(&theirs, &ours);
}

// What is gone runs nothing, but it may have been what kept something else from running.
static Risk judge_deletion(RiskJudge *judge, const char *path, const Entry *before) {
    if (entry_is_folder(before) || !risk_may_restrain(path))
        return RISK_NONE;
    AUTO_FREE char *was_in_worktree = find_original(&judge->before, path);
    AUTO_FREE char *is_in_worktree = find_original(&judge->after, path);
    return was_in_worktree && !is_in_worktree ? RISK_NONE : risk_classify(path, false);
}

// What a rebase, a bisect or rerere leaves for later is harmless by the guard's rule.
static bool is_harmless_state(const char *inner, const Buffer *old, const Buffer *new) {
    AUTO_BUFFER Buffer kept = {0};
    AUTO_LIST StringList paths = {0};
    if (git_stored_is_todo(inner))
        return git_todo_filter(old, new, &kept) == 0;
    return git_stored_is_safe(inner, new, &paths);
}

static bool is_harmless_git_file(RiskJudge *judge, const char *path, const char *inside) {
    AUTO_BUFFER Buffer old = {0};
    AUTO_BUFFER Buffer new = {0};
    if (risk_tree_kind(&judge->before, path) == ENTRY_FILE && !risk_tree_read(&judge->before, path, &old))
        return false;
    if (!risk_tree_read(&judge->after, path, &new))
        return false;
    GitEntry entry = git_entry_classify(inside, S_IFREG);
    if (entry.kind == GIT_ENTRY_CONFIG)
        return git_config_is_harmless(path, &old, &new);
    if (entry.kind == GIT_ENTRY_COMMANDS)
        return is_harmless_state(entry.inner, &old, &new);
    if (entry.kind == GIT_ENTRY_HOOK)
        return git_hook_is_lfs(path_name(inside), &new);
    // The two files that tie a worktree's folder to its repository, and to the worktree.
    AUTO_FREE char *folder = parent_of(inside);
    AUTO_FREE char *worktrees = parent_of(folder);
    if (entry.kind != GIT_ENTRY_POINTER || strcmp(path_name(worktrees), "worktrees") != 0)
        return false;
    if (strcmp(entry.inner, "commondir") == 0)
        return strcmp(buffer_text(&new), "../..\n") == 0;
    return strcmp(entry.inner, "gitdir") == 0;
}

static Risk judge_in_git(RiskJudge *judge, const char *path, const char *inside, EntryKind kind) {
    Risk risk = risk_classify(path, kind == ENTRY_FOLDER);
    if (kind == ENTRY_FOLDER)
        return risk;
    if (kind != ENTRY_FILE)
        return risk ? risk : RISK_GIT_UNKNOWN;
    if (risk == RISK_NESTED_REPOSITORY) {
        AUTO_FREE char *folder = parent_of(path);
        AUTO_FREE char *git_folder =
            strcmp(path_name(path), ".git") == 0 ? find_git_folder(&judge->after, folder) : NULL;
        return git_folder ? RISK_NONE : risk;
    }
    return risk && *inside && is_harmless_git_file(judge, path, inside) ? RISK_NONE : risk;
}

static bool holds(RiskTree *tree, const char *folder, const char *name, EntryKind kind) {
    AUTO_FREE char *path = path_join(folder, name);
    return risk_tree_kind(tree, path) == kind;
}

// What follows the innermost folder that was a bare repository before the session, or NULL. A new one is flagged by its
// HEAD.
static const char *inside_bare_repository(RiskJudge *judge, const char *path) {
    AUTO_FREE char *folder = string_copy(path);
    for (char *slash = strrchr(folder, '/'); slash; slash = strrchr(folder, '/')) {
        *slash = '\0';
        if (holds(&judge->before, folder, "HEAD", ENTRY_FILE) && holds(&judge->before, folder, "objects", ENTRY_FOLDER))
            return path + strlen(folder) + 1;
    }
    return NULL;
}

// False if the path lies in none, or has a name that git does not know, as a worktree in that folder has.
static bool judge_in_bare_repository(RiskJudge *judge, const char *path, EntryKind kind, Risk *risk) {
    // Without a snapshot nothing tells whether the repository is new.
    if (!judge->before.store && risk_classify(path, false) == RISK_NESTED_REPOSITORY)
        return false;
    const char *inside = inside_bare_repository(judge, path);
    *risk = inside ? risk_classify_in_repository(inside) : RISK_GIT_UNKNOWN;
    if (*risk == RISK_GIT_UNKNOWN)
        return false;
    if (kind != ENTRY_FILE && !*risk)
        *risk = RISK_GIT_UNKNOWN;
    else if (kind == ENTRY_FILE && *risk && is_harmless_git_file(judge, path, inside))
        *risk = RISK_NONE;
    return true;
}

static bool names_python(const char *path) {
    const char *name = path_name(path);
    return text_starts_with(name, "python") || text_starts_with(name, "pypy") || strcmp(name, "\U0001d70bthon") == 0;
}

// A virtual environment's interpreter is a link to the system's.
static bool is_link_to_python(RiskTree *tree, const char *path) {
    AUTO_FREE char *folder = parent_of(path);
    AUTO_BUFFER Buffer target = {0};
    if (strcmp(path_name(folder), "bin") != 0 || !names_python(path) || !risk_tree_read(tree, path, &target))
        return false;
    return names_python(buffer_text(&target));
}

// Whether a shell's settings would be flagged in this folder. Among packages they are not.
static bool has_flagged_settings(const char *folder) {
    AUTO_FREE char *settings = path_join(folder, ".envrc");
    return risk_classify(settings, false) != RISK_NONE;
}

// What the person writes to a link, or copies from it, goes to where it leads.
static Risk judge_link(RiskJudge *judge, const char *path) {
    AUTO_FREE char *target = risk_tree_resolve(&judge->after, path, NULL);
    if (!target)
        return is_link_to_python(&judge->after, path) ? RISK_NONE : RISK_LINK_OUT;
    bool is_folder = risk_tree_kind(&judge->after, target) == ENTRY_FOLDER;
    if (risk_inside_git(target) || (is_folder ? risk_classify_below(target) : risk_classify(target, false)))
        return RISK_LINK_TO_FLAGGED;
    // The link would make an ordinary folder of one whose files were never judged.
    if (is_folder && has_flagged_settings(path) && !has_flagged_settings(target))
        return RISK_LINK_TO_FLAGGED;
    AUTO_FREE char *reached = is_folder ? path_join(target, "file") : string_copy(target);
    return risk_watch_look_up(find_watch(judge), reached, false) ? RISK_LINK_TO_FLAGGED : RISK_NONE;
}

Risk risk_of_change(RiskJudge *judge, const char *path, const Entry *before, const Entry *after) {
    if (entry_is_folder(before) && entry_is_folder(after))
        return RISK_NONE;
    if (!after->kind)
        return judge_deletion(judge, path, before);
    const char *inside = risk_inside_git(path);
    if (inside)
        return judge_in_git(judge, path, inside, after->kind);
    if (entry_is_folder(after))
        return RISK_NONE;
    Risk by_name = risk_classify(path, false);
    Risk watched = risk_watch_look_up(find_watch(judge), path, after->mode & 0111);
    if (watched)
        return by_name && by_name != RISK_UNLISTED ? by_name : watched;
    Risk risk = RISK_NONE;
    if (judge_in_bare_repository(judge, path, after->kind, &risk))
        return risk;
    risk = by_name || after->kind != ENTRY_LINK ? by_name : judge_link(judge, path);
    return risk && is_checked_out(judge, path, after->kind) ? RISK_NONE : risk;
}

void risk_judge_free(RiskJudge *judge) {
    risk_watch_free(&judge->watch);
    risk_tree_free(&judge->before);
    risk_tree_free(&judge->after);
    risk_tree_free(&judge->now);
}
