// Files that are data, but for the paths and refs that they list: the index, packed refs, reftables and MERGE_RR.
#include <fcntl.h>
#include <string.h>

#include "cli/git/check.h"
#include "cli/git/index.h"
#include "cli/git/stored.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_REFS_BYTES = 1 << 30 };

// Git trusts the paths in the index: `git reset --hard` deletes "../x", and `git checkout .` writes ".git/config".
// Appends the path of each submodule, with a NUL. False if the index cannot be read, or has such a path.
static bool list_gitlinks(const Repository *repository, Buffer *gitlinks) {
    AUTO_GIT_INDEX GitIndex index = {0};
    // This gives the owner the right to read it, if the agent has taken that away.
    AUTO_OPENED Opened readable = {.fd = -1};
    opened_open(repository->fd, "index", S_IRUSR, &readable);
    if (!git_index_read(repository->fd, repository->id_bytes, &index, &(Error){0}))
        return false;
    for (const GitIndexEntry *entry = index.entries; entry < index.entries + index.count; entry++) {
        if (!git_path_is_plain(entry->path))
            return false;
        if (entry->mode == GIT_MODE_GITLINK)
            buffer_append(gitlinks, entry->path, strlen(entry->path) + 1);
    }
    return true;
}

static bool find_gitlinks(Check *check, const GitFile *file, int64_t now, Buffer *gitlinks) {
    ScanCache *cache = &check->guard->cache;
    AUTO_FREE char *key = string_format("index %s", file->path);
    // A write through a memory map may not show in the time of change, so the last check trusts no cache.
    bool may_use_cache = check->pass == PASS_LIVE && !file->repository->has_shared_index;
    if (may_use_cache && scan_cache_get(cache, key, &file->status, gitlinks))
        return true;
    if (!list_gitlinks(file->repository, gitlinks))
        return false;
    scan_cache_put(cache, key, &file->status, now, gitlinks);
    return true;
}

void judge_index(Check *check, Repository *repository) {
    AUTO_FREE char *path = string_format("%s/index", repository->path);
    GitFile file = {
        .repository = repository, .folder = repository->fd, .name = "index", .path = path, .inner = "index"};
    check_watch(check, path, false);
    int64_t now = scan_clock();
    if (!git_file_find(&file) || S_ISDIR(file.status.st_mode))
        return;
    AUTO_VERSION Version stamp = {0};
    version_stamp(&file.status, &stamp);
    // judge_file has seen to a link, so one that is still there is the person's.
    bool is_persons = !S_ISREG(stamp.mode) || check_is_original(check, &file, &stamp);
    if (check->pass == PASS_LEARN || (check->pass == PASS_LAST && is_persons && !repository->has_shared_index))
        return;
    AUTO_BUFFER Buffer gitlinks = {0};
    if (find_gitlinks(check, &file, now, &gitlinks)) {
        json_object_set_new_nocheck(check->gitlinks, repository->path,
                                    json_stringn_nocheck(buffer_text(&gitlinks), gitlinks.length));
        return;
    }
    if (is_persons && !repository->has_shared_index)
        return;
    // Git may have replaced it while it was read, and removed the shared index that it named.
    GitFile again = file;
    if (check->pass == PASS_LIVE && git_file_find(&again) && again.status.st_ino != file.status.st_ino)
        check->guard->missed_a_watch = true;
    else
        set_aside_and_tell(check, &file, "an index that cannot be read or leads out of the work tree");
}

// The length of the line at `at`, with its line break.
static size_t line_length(const Buffer *text, size_t at) {
    const char *end = memchr(text->data + at, '\n', text->length - at);
    return end ? (size_t)(end - text->data) + 1 - at : text->length - at;
}

static bool is_replace_line(const char *line, size_t length) {
    return memmem(line, length, REPLACE_REFS, strlen(REPLACE_REFS)) ==
           line + strspn(line, "0123456789abcdefABCDEF") + 1;
}

static void learn_packed_refs(Check *check, const GitFile *file) {
    AUTO_VERSION Version lines = {.mode = file->status.st_mode};
    AUTO_FREE char *key = string_format("packed-refs %s", file->path);
    if (!scan_cache_get(&check->guard->cache, key, &file->status, &lines.contents)) {
        int64_t now = scan_clock();
        GitFile fresh = *file;
        AUTO_VERSION Version all = {0};
        if (!git_file_find(&fresh) || !version_read(file->folder, file->name, &fresh.status, MAX_REFS_BYTES, &all))
            return;
        for (size_t at = 0; at < all.contents.length; at += line_length(&all.contents, at))
            if (is_replace_line(all.contents.data + at, line_length(&all.contents, at)))
                buffer_append(&lines.contents, all.contents.data + at, line_length(&all.contents, at));
        scan_cache_put(&check->guard->cache, key, &fresh.status, now, &lines.contents);
    }
    check_is_original(check, file, &lines);
}

json_t *make_line_set(const Version *original) {
    AUTO_LIST StringList lines = {0};
    if (original && S_ISREG(original->mode))
        list_split(&lines, buffer_text(&original->contents), '\n');
    json_t *set = json_object();
    for (size_t i = 0; i < lines.count; i++)
        json_object_set_new_nocheck(set, lines.items[i], json_true());
    return set;
}

// `git gc` packs the person's loose replace refs too.
bool is_persons_replace_line(const Check *check, const GitFile *file, const json_t *packed, const char *start) {
    AUTO_FREE char *line = string_format("%.*s", (int)strcspn(start, "\n"), start);
    const char *name = strstr(line, REPLACE_REFS);
    AUTO_FREE char *path = string_format("%s/%s", file->repository->old_path, name);
    AUTO_FREE char *id = pointer_text(baseline_find(&check->guard->record.baseline, path), "");
    return json_object_get(packed, line) ||
           (id && strlen(id) + 1 == (size_t)(name - line) && text_starts_with(line, id));
}

void judge_packed_refs(Check *check, const GitFile *file) {
    if (check->pass == PASS_LEARN)
        learn_packed_refs(check, file);
    if (check->pass != PASS_LAST || !scan_changed_since(&file->status, check->guard->record.began))
        return;
    AUTO_VERSION Version now = {0};
    if (!version_read(file->folder, file->name, &file->status, MAX_REFS_BYTES, &now))
        return;
    if (!now.is_whole) {
        set_aside_and_tell(check, file, "a file that is too large or cannot be read");
        return;
    }
    AUTO_JSON *packed = make_line_set(check_original(check, file));
    AUTO_VERSION Version mended = {.mode = now.mode, .is_whole = true};
    bool is_cut = false;
    for (size_t at = 0; at < now.contents.length; at += line_length(&now.contents, at)) {
        const char *line = now.contents.data + at;
        size_t length = line_length(&now.contents, at);
        // A line that starts with ^ belongs to the one before it.
        if (line[0] != '^')
            is_cut = is_replace_line(line, length) && !is_persons_replace_line(check, file, packed, line);
        if (!is_cut)
            buffer_append(&mended.contents, line, length);
    }
    if (mended.contents.length == now.contents.length)
        return;
    AUTO_FREE char *aside = set_aside(check, file, &mended);
    if (aside)
        check_tell(check, file->path, "a replacement for a part of the history", NULL);
}

void judge_rerere_paths(Check *check, const char *repository_path, const char *tree) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!check_open(check, repository_path, &opened))
        return;
    AUTO_FREE char *path = string_format("%s/MERGE_RR", repository_path);
    Repository repository = {.fd = opened.fd, .path = repository_path, .old_path = repository_path};
    GitFile file = {.repository = &repository, .folder = opened.fd, .name = "MERGE_RR", .path = path};
    AUTO_VERSION Version now = {0};
    if (!git_file_find(&file) || !S_ISREG(file.status.st_mode))
        return;
    if (!version_read(file.folder, file.name, &file.status, GIT_CONFIG_MAX_BYTES, &now))
        return;
    AUTO_LIST StringList paths = {0};
    git_stored_is_safe(file.name, &now.contents, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *real = pointer_resolve(check, tree, paths.items[i]);
        if (real)
            continue;
        // Even the person's own list is unsafe now, so nothing is put back.
        AUTO_FREE char *aside = set_aside(check, &file, NULL);
        if (aside)
            check_tell(check, path, "a list of conflicts that leads through a link", NULL);
        return;
    }
}

void judge_reftable(Check *check, const GitFile *file) {
    check_watch(check, file->path, false);
    AUTO_VERSION Version now = {0};
    if (!version_read(file->folder, file->name, &file->status, GIT_CONFIG_MAX_BYTES, &now))
        return;
    AUTO_LIST StringList unused = {0};
    if (!check_is_original(check, file, &now) &&
        !(now.is_whole && git_stored_is_safe(file->inner, &now.contents, &unused))) {
        set_aside_and_tell(check, file, "a list of tables that leads out of the repository");
        return;
    }
    baseline_set(&check->guard->accepted, file->path, &now);
    // Git reads replace refs only from the repository itself, and not from a worktree's folder.
    if (check->pass != PASS_LIVE && now.is_whole && !file->repository->common)
        judge_replace_refs(check, file, &now);
}
