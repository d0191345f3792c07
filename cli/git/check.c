#include "cli/git/check.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "lib/base/path.h"

// While the session runs, there may be this many names more than twice those at its start.
enum { MAX_NEW_NAMES = 100000 };
enum { MAX_WATCHES = 1000, MAX_FINDINGS = 1000, MAX_BASELINE_BYTES = 512 << 20, MAX_COMMAND_BYTES = 2000 };

void check_fail(Check *check, const Error *failure) {
    if (!check->has_failed)
        check->failure = *failure;
    check->has_failed = true;
}

void check_tell_notice(Check *check, const GuardFinding *finding) {
    if (!finding->is_inert)
        check->guard->found_a_plant = true;
    // Inert files must not crowd out the others.
    if (json_array_size(check->findings) >= (finding->is_inert ? MAX_FINDINGS / 10 : MAX_FINDINGS))
        return;
    json_array_append_new(check->findings,
                          json_pack("[ooob]", json_string_nocheck(finding->path), json_string_nocheck(finding->reason),
                                    json_string_nocheck(finding->notice), finding->is_inert));
}

static void tell(Check *check, const char *path, const char *reason, const char *remark, const char *restore) {
    bool has_command = restore && strlen(restore) <= MAX_COMMAND_BYTES;
    AUTO_FREE char *notice = string_format(
        "%s: set aside %s, which could make your git run code%s%s%s", path, reason, remark,
        has_command ? ". If you want it, run this once the session has ended: " : "", has_command ? restore : "");
    check_tell_notice(check, &(GuardFinding){.path = path, .reason = reason, .notice = notice});
}

void check_tell(Check *check, const char *path, const char *reason, const char *restore) {
    tell(check, path, reason, "", restore);
}

void check_tell_of_kept(Check *check, const char *path, const char *reason, const char *restore) {
    tell(check, path, reason, check->guard->kept ? ". It still applies inside" : "", restore);
}

void check_watch(Check *check, const char *path, bool is_folder) {
    Guard *guard = check->guard;
    if (!guard->watch)
        return;
    // The user's watches are few, and editors need them too. Beyond this many, the guard polls.
    if (check->watch_count++ >= MAX_WATCHES) {
        guard->missed_a_watch = true;
        return;
    }
    Error error = {0};
    bool is_watched = is_folder ? watch_add(guard->watch, path, &error) : watch_add_file(guard->watch, path, &error);
    if (!is_watched && error.code != ENOENT)
        guard->missed_a_watch = true;
}

bool check_count(Check *check, const char *path) {
    size_t limit = 2 * check->guard->learnt_count + MAX_NEW_NAMES;
    check->seen++;
    if (check->pass != PASS_LIVE || check->seen <= limit)
        return true;
    Error error;
    error_set(&error, "%s brings the files and folders that the guard must watch over the limit of %zu", path, limit);
    check_fail(check, &error);
    return false;
}

void check_note_folder(Check *check, const struct stat *status) {
    if (scan_changed_since(status, check->guard->record.began))
        check->saw_change = true;
}

bool check_is_in_reach(const Check *check, const char *path) {
    return folders_find(&check->guard->record.roots, path);
}

static bool open_folder(int parent, const char *name, Opened *opened) {
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (S_ISDIR(status.st_mode) && !opened_open(parent, name, S_IRUSR | S_IXUSR, opened))
        return false;
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode) && S_ISDIR(opened->status.st_mode);
}

bool check_open(const Check *check, const char *path, Opened *opened) {
    const StringList *roots = &check->guard->record.roots;
    size_t root = 0;
    while (root < roots->count && !path_below(path, roots->items[root]))
        root++;
    errno = ENOENT;
    if (root == roots->count || check->guard->root_fds[root] < 0)
        return false;
    // A root that has been closed cannot even be asked for ".", so it is opened by its path.
    if (!open_folder(check->guard->root_fds[root], ".", opened) && !open_folder(AT_FDCWD, roots->items[root], opened))
        return false;
    AUTO_LIST StringList names = {0};
    list_split(&names, path_below(path, roots->items[root]), '/');
    for (size_t i = 0; i < names.count; i++) {
        Opened parent = *opened;
        *opened = (Opened){.fd = -1};
        bool is_open = open_folder(parent.fd, names.items[i], opened);
        int cause = errno;
        opened_close(&parent);
        errno = cause;
        if (!is_open)
            return false;
    }
    return true;
}

static bool was_moved(const GitFile *file) {
    return file->repository && strcmp(file->repository->path, file->repository->old_path) != 0;
}

const Version *check_original(const Check *check, const GitFile *file) {
    const Baseline *baseline = &check->guard->record.baseline;
    if (!was_moved(file))
        return baseline_find(baseline, file->path);
    AUTO_FREE char *old_path = string_format("%s/%s", file->repository->old_path, file->inner);
    const Version *original = baseline_find(baseline, old_path);
    // From the new place, a relative link leads somewhere else.
    bool is_relative_link = original && S_ISLNK(original->mode) && buffer_text(&original->contents)[0] != '/';
    return is_relative_link ? NULL : original;
}

bool check_is_original(Check *check, const GitFile *file, const Version *now) {
    if (check->pass != PASS_LEARN)
        return version_equal(check_original(check, file), now);
    Baseline *baseline = &check->guard->record.baseline;
    if (baseline->bytes <= MAX_BASELINE_BYTES) {
        baseline_set(baseline, file->path, now);
        return true;
    }
    Error error;
    error_set(&error, "%s brings git's settings and hooks over the limit of %d bytes", file->path, MAX_BASELINE_BYTES);
    check_fail(check, &error);
    return true;
}

bool git_file_find(GitFile *file) {
    return fstatat(file->folder, file->name, &file->status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool folder_holds(int folder, const char *name) {
    return fstatat(folder, name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0;
}

bool folder_looks_like_repository(int folder) {
    struct stat head;
    if (fstatat(folder, "HEAD", &head, AT_SYMLINK_NOFOLLOW) != 0 || S_ISDIR(head.st_mode))
        return false;
    return folder_holds(folder, "commondir") || (folder_holds(folder, "objects") && folder_holds(folder, "refs"));
}
