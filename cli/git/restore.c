// What is put right once the last check has scanned every repository: deleted settings and hooks, and hard links.
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "cli/git/check.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

enum { MAX_COPIED_BYTES = 256 << 20 };

// Makes the folders on the way to `inner`, and opens the last. Sets errno when it returns false.
static bool open_parent(const Check *check, const char *repository, const char *inner, Opened *opened) {
    if (!check_open(check, repository, opened))
        return false;
    for (const char *slash = strchr(inner, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *path = string_format("%s/%.*s", repository, (int)(slash - inner), inner);
        mkdirat(opened->fd, path_name(path), 0777);
        opened_close(opened);
        if (!check_open(check, path, opened))
            return false;
    }
    return true;
}

static bool is_read_only(const Check *check, const char *repository, const char *inner) {
    AUTO_FREE char *hooks = string_format("%s/hooks", repository);
    struct stat status;
    if (!text_starts_with(inner, "hooks/") || lstat(hooks, &status) != 0)
        return false;
    AUTO_FREE char *inode = guard_inode_text(&status);
    return list_contains(&check->guard->record.read_only_hooks, inode);
}

static void restore_file(Check *check, const char *repository, const char *inner) {
    AUTO_FREE char *path = string_format("%s/%s", repository, inner);
    const char *old_path = json_string_value(json_object_get(check->scanned, repository));
    Repository owner = {.path = repository, .old_path = old_path};
    const Version *original = check_original(check, &(GitFile){.repository = &owner, .path = path, .inner = inner});
    if (!original || !original->is_whole || is_read_only(check, repository, inner))
        return;
    AUTO_OPENED Opened folder = {.fd = -1};
    if (!open_parent(check, repository, inner, &folder) || folder_holds(folder.fd, path_name(inner)))
        return;
    if (!put_in_place(folder.fd, path_name(inner), original)) {
        Error error;
        error_errno(&error, "cannot put %s back", path);
        check_fail(check, &error);
        return;
    }
    AUTO_FREE char *notice = string_format("%s: put back this file of yours, which was deleted", path);
    check_tell_notice(check, &(GuardFinding){.path = path, .reason = "deleted, and put back", .notice = notice});
}

// Without its config a repository has no remotes, so the next session could give them any address. A hook may be what
// keeps a secret from being pushed.
void restore_deleted(Check *check) {
    AUTO_JSON *places = json_object(); // where each of the baseline's repositories is now
    const char *path;
    json_t *old_path;
    json_object_foreach(check->scanned, path, old_path) {
        if (!json_object_get(places, json_string_value(old_path)) || strcmp(path, json_string_value(old_path)) != 0)
            json_object_set_new_nocheck(places, json_string_value(old_path), json_string_nocheck(path));
    }
    const Baseline *baseline = &check->guard->record.baseline;
    for (size_t i = 0; i < baseline->paths.count; i++) {
        size_t length = baseline->versions[i].repository_length;
        if (length == 0 || baseline->paths.items[i][length] != '/')
            continue;
        AUTO_FREE char *old_repository = string_format("%.*s", (int)length, baseline->paths.items[i]);
        const char *repository = json_string_value(json_object_get(places, old_repository));
        if (repository)
            restore_file(check, repository, baseline->paths.items[i] + length + 1);
    }
}

// Git appends to a log, and overwrites a message, in place. With a second name that would write some other file, and a
// write to the other name would change a config. So the repository gets a copy of its own, which loses nothing.
static void split_file(Check *check, const GitFile *file) {
    if (file->status.st_nlink < 2 || !scan_changed_since(&file->status, check->guard->record.began))
        return;
    AUTO_VERSION Version copy = {0};
    if (!version_read(file->folder, file->name, &file->status, MAX_COPIED_BYTES, &copy))
        return;
    if (!copy.is_whole || !put_in_place(file->folder, file->name, &copy)) {
        AUTO_FREE char *aside = set_aside(check, file, NULL);
        if (aside)
            check_tell(check, file->path, "a hard link", NULL);
        return;
    }
    AUTO_FREE char *notice = string_format(
        "%s: set aside a hard link, through which your git would write another file. It is now a copy", file->path);
    check_tell_notice(check, &(GuardFinding){.path = file->path, .reason = "a hard link", .notice = notice});
}

// Git never changes an object or a ref in place, and `git clone` links objects. Submodules and worktrees have their own
// turn.
static bool is_spared(const char *inner) {
    static const char *const folders[] = {"refs", "modules", "worktrees", "lfs/objects", "objects/pack", "reftable"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strcmp(inner, folders[i]) == 0)
            return true;
    return text_starts_with(inner, "objects/") && strlen(inner) == strlen("objects/00");
}

static void split_in_folder(Check *check, Repository *repository, int folder, const char *folder_path, int depth) {
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", folder_path, names.items[i]);
        const char *inner = path_below(path, repository->path);
        GitFile file = {
            .repository = repository, .folder = folder, .name = names.items[i], .path = path, .inner = inner};
        if (is_spared(inner) || !git_file_find(&file))
            continue;
        file.kind = git_entry_classify(inner, file.status.st_mode).kind;
        bool is_linked_by_clone = file.kind == GIT_ENTRY_OBJECT ||
                                  (file.kind == GIT_ENTRY_CACHE && path_below(inner, "objects")) ||
                                  (file.kind == GIT_ENTRY_TEMPORARY && path_below(inner, "objects"));
        if (file.kind == GIT_ENTRY_UNKNOWN || is_linked_by_clone || is_read_only(check, repository->path, inner))
            continue;
        AUTO_OPENED Opened below = {.fd = -1};
        if (file.kind != GIT_ENTRY_FOLDER)
            split_file(check, &file);
        else if (depth < TREE_MAX_DEPTH && opened_open(folder, file.name, S_IRUSR | S_IXUSR, &below))
            split_in_folder(check, repository, below.fd, path, depth + 1);
    }
}

void split_hard_links(Check *check) {
    // A new hard link is a new name in some folder.
    if (!check->saw_change)
        return;
    const char *path;
    json_t *old_path;
    json_object_foreach(check->scanned, path, old_path) {
        AUTO_OPENED Opened opened = {.fd = -1};
        if (!check_open(check, path, &opened))
            continue;
        Repository repository = {.fd = opened.fd, .path = path, .old_path = json_string_value(old_path)};
        split_in_folder(check, &repository, opened.fd, path, 0);
    }
}
