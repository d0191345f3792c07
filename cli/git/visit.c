// One folder of a work tree: its .git, and whether it is itself a repository.
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/git/check.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// Each .git file may lead to another, and each submodule may have its own.
enum { MAX_NESTING = 32 };

void visit_later(Check *check, const char *path) {
    if (path && check_is_in_reach(check, path) && !json_object_get(check->visited, path))
        list_add(&check->queue, path);
}

void visit_queued(Check *check) {
    // The list grows while this runs.
    for (size_t i = 0; i < check->queue.count; i++) {
        AUTO_FREE char *path = string_copy(check->queue.items[i]);
        if (check_count(check, path))
            visit_folder(check, path);
    }
    list_free(&check->queue);
}

// Where the person's .git file or link in this tree led, if it was one.
static char *find_old_target(const Check *check, const GitFile *dot_git, const char *tree) {
    const Version *original = check_original(check, dot_git);
    AUTO_FREE char *text = pointer_text(original, original && S_ISLNK(original->mode) ? "" : GITDIR_PREFIX);
    return text ? pointer_resolve(check, tree, text) : NULL;
}

static bool is_safe_pointer(const Check *check, const GitFile *dot_git, const char *tree, const Version *now) {
    if (!S_ISREG(now->mode) || !now->is_whole)
        return false;
    // Git stops with an error at any other text. Some caches hold an empty .git for that very reason.
    if (!text_starts_with(buffer_text(&now->contents), GITDIR_PREFIX))
        return !check_original(check, dot_git);
    AUTO_FREE char *text = pointer_text(now, GITDIR_PREFIX);
    AUTO_FREE char *target = text ? pointer_resolve(check, tree, text) : NULL;
    if (!target)
        return false;
    // Another repository could have other remotes.
    AUTO_FREE char *old_target = find_old_target(check, dot_git, tree);
    if (old_target && folder_holds(AT_FDCWD, old_target))
        return strcmp(old_target, target) == 0;
    return check_is_in_reach(check, target);
}

static void fail_to_open(Check *check, const char *path) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ELOOP) {
        // No watch tells when it is made.
        check->guard->missed_a_watch = true;
        return;
    }
    Error error;
    error_errno(&error, "cannot look into %s", path);
    // What the caller cannot even pass through, their git cannot read either.
    if (error.code == EACCES && access(path, X_OK) != 0)
        check->guard->missed_a_watch = true;
    else if (check->pass != PASS_LEARN)
        check_fail(check, &error);
}

// `former` is the repository that the same work tree had before, or NULL. A copy of that is judged against it.
static void scan_at(Check *check, const char *path, const char *former, const Opened *opened) {
    const char *old_path = scan_old_path(check, path, opened);
    if (old_path == path && !scan_knows_repository(check, path) && former && scan_knows_repository(check, former))
        old_path = former;
    scan_repository(check, path, old_path, opened);
}

static bool visit(Check *check, const char *path, const char *former, int nesting);

// Returns the repository to which a .git file or link leads, once that has been visited.
static char *follow_dot_git(Check *check, GitFile *dot_git, const char *tree, int nesting) {
    check_watch(check, dot_git->path, false);
    AUTO_VERSION Version now = {0};
    if (!version_read(dot_git->folder, dot_git->name, &dot_git->status, GIT_CONFIG_MAX_BYTES, &now))
        return NULL;
    const Version *accepted = &now;
    if (!check_is_original(check, dot_git, &now) && !is_safe_pointer(check, dot_git, tree, &now)) {
        set_aside_and_tell(check, dot_git, "a way to another repository");
        accepted = check_original(check, dot_git);
    }
    AUTO_FREE char *text = pointer_text(accepted, accepted && S_ISLNK(accepted->mode) ? "" : GITDIR_PREFIX);
    AUTO_FREE char *target = text ? pointer_follow(check, tree, text) : NULL;
    if (!target || !check_is_in_reach(check, target))
        return NULL;
    // The folder of a worktree or a submodule is judged as a part of the repository around it.
    for (const char *slash = target; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *outer = string_format("%.*s", (int)(slash - target), target);
        if (text_starts_with(slash, "/worktrees/") || text_starts_with(slash, "/modules/"))
            visit(check, outer, NULL, nesting + 1);
    }
    AUTO_FREE char *old_target = find_old_target(check, dot_git, tree);
    visit(check, target, old_target ? old_target : dot_git->path, nesting + 1);
    return TAKE(target);
}

static char *scan_dot_git(Check *check, const GitFile *dot_git, const char *tree) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(dot_git->folder, dot_git->name, S_IRUSR | S_IXUSR, &opened)) {
        fail_to_open(check, dot_git->path);
        return NULL;
    }
    AUTO_FREE char *former = find_old_target(check, dot_git, tree);
    if (S_ISDIR(opened.status.st_mode))
        scan_at(check, dot_git->path, former, &opened);
    return string_copy(dot_git->path);
}

// `git status` runs git in each repository that the index names.
static void queue_gitlinks(Check *check, const char *repository, const char *tree) {
    const json_t *gitlinks = json_object_get(check->gitlinks, repository);
    const char *paths = json_string_value(gitlinks);
    for (size_t at = 0; at < json_string_length(gitlinks); at += strlen(paths + at) + 1) {
        AUTO_FREE char *path = string_format("%s/%s", tree, paths + at);
        visit_later(check, path);
    }
}

static void visit_dot_git(Check *check, GitFile *dot_git, const char *tree, int nesting) {
    AUTO_FREE char *repository = S_ISDIR(dot_git->status.st_mode) ? scan_dot_git(check, dot_git, tree)
                                                                  : follow_dot_git(check, dot_git, tree, nesting);
    if (!repository)
        return;
    queue_gitlinks(check, repository, tree);
    if (check->pass == PASS_LAST)
        judge_rerere_paths(check, repository, tree);
}

static bool is_unknown(const char *name, mode_t type, const void *context) {
    bool is_trial = name[0] == 't' && strlen(name) == strlen("tXXXXXX") && !S_ISDIR(type);
    if (is_trial || text_starts_with(name, SET_ASIDE_PREFIX))
        return false;
    return git_entry_classify(name, S_IFREG).kind == GIT_ENTRY_UNKNOWN &&
           git_entry_classify(name, S_IFDIR).kind == GIT_ENTRY_UNKNOWN;
}

// To make an ordinary folder look like a repository must not get all that it holds set aside.
static bool holds_only_gits_names(int folder) {
    AUTO_BUFFER Buffer unknown = {0};
    return listing_read(folder, is_unknown, NULL, &unknown) && unknown.length == 0;
}

static bool is_repository(const Check *check, const char *path, const Opened *opened) {
    if (git_name_is_dot_git(path_name(path), strlen(path_name(path))))
        return true;
    // It stays one even with its HEAD gone, since its worktrees still use it.
    if (scan_knows_repository(check, path))
        return folder_holds(opened->fd, "objects") || folder_holds(opened->fd, "HEAD") ||
               folder_holds(opened->fd, "config");
    if (!folder_looks_like_repository(opened->fd) || folder_holds(opened->fd, ".git"))
        return false;
    return check->pass == PASS_LEARN || scan_old_path(check, path, opened) != path || holds_only_gits_names(opened->fd);
}

static bool visit(Check *check, const char *path, const char *former, int nesting) {
    const json_t *visited = json_object_get(check->visited, path);
    if (visited || !check_is_in_reach(check, path))
        return json_is_true(visited);
    if (nesting > MAX_NESTING) {
        visit_later(check, path);
        return false;
    }
    json_object_set_new_nocheck(check->visited, path, json_false());
    // The search goes no further there, as it does at a repository.
    if (folders_find(&check->left_to_others, path))
        return true;
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!check_open(check, path, &opened)) {
        fail_to_open(check, path);
        return false;
    }
    check_watch(check, path, true);

    if (is_repository(check, path, &opened)) {
        scan_at(check, path, former, &opened);
        return true;
    }
    AUTO_FREE char *dot_git_path = string_format("%s/.git", path);
    GitFile dot_git = {.folder = opened.fd, .name = ".git", .path = dot_git_path};
    if (git_file_find(&dot_git))
        visit_dot_git(check, &dot_git, path, nesting);
    // Where there is no .git, or its HEAD is broken, git asks whether the folder itself is a bare repository.
    AUTO_FREE char *head_path = string_format("%s/HEAD", path);
    GitFile head = {.folder = opened.fd, .name = "HEAD", .path = head_path};
    if (folder_looks_like_repository(opened.fd) && git_file_find(&head))
        judge_as_unsafe(check, &head, "a HEAD that makes the folder a repository");
    return false;
}

bool visit_folder(Check *check, const char *path) {
    return visit(check, path, NULL, 0);
}
