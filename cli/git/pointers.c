// Files that name another folder: commondir, a worktree's gitdir, and alternates.
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/fs/agent_paths.h"
#include "cli/git/check.h"
#include "cli/git/layout.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/policy/symlinks.h"

static char *join(const char *base, const char *text) {
    return text[0] == '/' ? string_copy(text) : string_format("%s/%s", base, text);
}

static char *parent_of(const char *path) {
    char *parent = string_copy(path);
    path_go_up(parent);
    return parent;
}

char *pointer_text(const Version *version, const char *prefix) {
    if (!version || !version->is_whole || !text_starts_with(buffer_text(&version->contents), prefix))
        return NULL;
    const char *text = buffer_text(&version->contents) + strlen(prefix);
    size_t length = strcspn(text, "\r\n");
    size_t rest = strspn(text + length, "\r\n");
    if (length == 0 || strlen(prefix) + length + rest != version->contents.length)
        return NULL;
    return string_format("%.*s", (int)length, text);
}

static bool is_no_agents_link(const char *link, const struct stat *status, const void *check) {
    AUTO_FREE char *folder = parent_of(link);
    return !check_is_in_reach(check, link) && !agent_could_write(folder, NULL);
}

char *pointer_resolve(const Check *check, const char *base, const char *text) {
    // After another name, ".." means something else once that name is a link.
    const char *rest = text;
    while (text_starts_with(rest, "../"))
        rest += strlen("../");
    if (strstr(rest, "/../") || text_ends_with(rest, "/.."))
        return NULL;
    AUTO_FREE char *whole = join(base, text);
    AUTO_FREE char *refused = NULL;
    AUTO_FREE char *real = symlinks_resolve(whole, is_no_agents_link, check, &refused);
    // A closed folder could hide a link.
    if (refused || (lstat(real, &(struct stat){0}) != 0 && errno != ENOENT))
        return NULL;
    return TAKE(real);
}

// Returns whether the link may be followed.
static bool judge_link_on_the_way(const char *link, const struct stat *status, const void *context) {
    Check *check = (Check *)context;
    if (!check_is_in_reach(check, link))
        return true;
    AUTO_FREE char *folder = parent_of(link);
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!check_open(check, folder, &opened))
        return false;
    GitFile file = {.folder = opened.fd, .name = path_name(link), .path = link, .status = *status};
    judge_as_unsafe(check, &file, "a link on the way to a repository");
    // What the person had there may have been put back.
    return git_file_find(&file) && S_ISLNK(file.status.st_mode);
}

char *pointer_follow(Check *check, const char *base, const char *text) {
    AUTO_FREE char *whole = join(base, text);
    AUTO_FREE char *refused = NULL;
    AUTO_FREE char *real = symlinks_resolve(whole, judge_link_on_the_way, check, &refused);
    return refused ? NULL : TAKE(real);
}

void pointer_follow_remote(Check *check, const char *base, const char *text) {
    AUTO_FREE char *path = pointer_follow(check, base, text);
    if (!path || !check_is_in_reach(check, path))
        return;
    AUTO_FREE char *folder = parent_of(path);
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!check_open(check, folder, &opened)) {
        visit_later(check, path);
        return;
    }
    check_watch(check, folder, true);
    GitFile file = {.folder = opened.fd, .name = path_name(path), .path = path};
    if (!git_file_find(&file))
        return;
    if (!S_ISREG(file.status.st_mode)) {
        visit_later(check, path);
        return;
    }
    // A remote may be a bundle. But git also takes a file there for a .git file, which could lead anywhere.
    check_watch(check, path, false);
    AUTO_VERSION Version now = {0};
    if (file.status.st_size > GIT_CONFIG_MAX_BYTES ||
        !version_read(file.folder, file.name, &file.status, GIT_CONFIG_MAX_BYTES, &now))
        return;
    if (!now.is_whole || text_starts_with(buffer_text(&now.contents), GITDIR_PREFIX))
        judge_as_unsafe(check, &file, "a way to another repository");
}

// It must lead to the repository that holds the worktree's folder. It is empty while `git worktree add` writes it.
static bool is_safe_commondir(const Check *check, const GitFile *file, const Version *now) {
    const Repository *common = file->repository->common;
    if (!common)
        return false;
    AUTO_FREE char *text = pointer_text(now, "");
    return now->contents.length == 0 || (text && (strcmp(text, "../..") == 0 || strcmp(text, common->path) == 0));
}

// Git deletes that folder in `worktree remove`, and writes a .git file there in `worktree repair`.
static bool is_safe_gitdir(const Check *check, const GitFile *file, const Version *now) {
    const char *folder = file->repository->path;
    // With the person's worktree still in its place, git would prune what it no longer finds.
    AUTO_FREE char *old_text = pointer_text(check_original(check, file), "");
    AUTO_FREE char *old_file = old_text ? join(folder, old_text) : NULL;
    AUTO_FREE char *old_tree = old_file ? parent_of(old_file) : NULL;
    AUTO_FREE char *old_back = old_tree ? git_folder_of(old_tree) : NULL;
    AUTO_FREE char *pointing_back = git_worktree_file_of(folder);
    if (old_back && strcmp(old_back, folder) == 0) {
        AUTO_FREE char *old_real = symlinks_resolve(old_file, is_no_agents_link, check, NULL);
        return pointing_back && strcmp(pointing_back, old_real) == 0;
    }
    AUTO_FREE char *text = pointer_text(now, "");
    AUTO_FREE char *target = text ? pointer_resolve(check, folder, text) : NULL;
    if (!target || strcmp(path_name(target), ".git") != 0)
        return false;
    // One that is missing was in the session's own /tmp, or has been deleted.
    path_go_up(target);
    return pointing_back || check_is_in_reach(check, target) || lstat(target, &(struct stat){0}) != 0;
}

// Each line must name the objects of a repository that is guarded too, as after `git clone --shared` in the project.
static bool are_safe_alternates(const Check *check, const GitFile *file, const Version *now) {
    if (strlen(buffer_text(&now->contents)) != now->contents.length)
        return false;
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&now->contents), '\n');
    AUTO_FREE char *base = string_format("%s/objects", file->repository->path);
    for (size_t i = 0; i < lines.count; i++) {
        // Git reads a line in quotes as a C string.
        AUTO_FREE char *target = lines.items[i][0] == '"' ? NULL : pointer_resolve(check, base, lines.items[i]);
        if (!target || strcmp(path_name(target), "objects") != 0)
            return false;
        path_go_up(target);
        AUTO_OPENED Opened opened = {.fd = -1};
        if (!check_open(check, target, &opened) || !folder_looks_like_repository(opened.fd))
            return false;
    }
    return true;
}

static void follow_lines(Check *check, const char *base, const Version *now) {
    AUTO_LIST StringList lines = {0};
    list_split(&lines, buffer_text(&now->contents), '\n');
    for (size_t i = 0; i < lines.count && check_count(check, base); i++) {
        AUTO_FREE char *target = pointer_follow(check, base, lines.items[i]);
        if (target && path_go_up(target))
            visit_later(check, target);
    }
}

void judge_pointer(Check *check, const GitFile *file, const Version *now) {
    bool is_safe = check_is_original(check, file, now);
    const char *folder = file->repository->path;
    if (strcmp(file->inner, "commondir") == 0) {
        is_safe = is_safe || is_safe_commondir(check, file, now);
    } else if (strcmp(file->inner, "gitdir") == 0) {
        // Git writes it before the file that it names, so it is judged only at the end.
        is_safe = is_safe || check->pass == PASS_LIVE || is_safe_gitdir(check, file, now);
        AUTO_FREE char *text = is_safe ? pointer_text(now, "") : NULL;
        AUTO_FREE char *tree = text ? string_format("%.*s", (int)(path_name(text) - text), text) : NULL;
        AUTO_FREE char *real = tree ? pointer_resolve(check, folder, tree) : NULL;
        visit_later(check, real);
    } else if (strcmp(file->inner, "objects/info/alternates") == 0) {
        is_safe = is_safe || (!check_original(check, file) && are_safe_alternates(check, file, now));
        AUTO_FREE char *objects = string_format("%s/objects", folder);
        if (is_safe)
            follow_lines(check, objects, now);
    }
    if (!is_safe)
        set_aside_and_tell(check, file, "a way to another repository");
}
