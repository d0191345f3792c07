#include "cli/git/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/copy.h"
#include "cli/git/allowlist.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MOST_KEPT_BYTES = 256 << 20, MOST_REPORTED_KEYS = 10 };

typedef struct {
    mode_t mode;     // 0 for a file that is not there
    Buffer contents; // of a file, or a link's target
    bool whole;      // else `contents` only tells one such file from another
} Version;

struct GuardedFile {
    Version original;
    Version accepted; // the latest that was judged harmless
};

static void version_free(Version *version) {
    buffer_free(&version->contents);
    *version = (Version){0};
}

static void version_copy(Version *to, const Version *from) {
    version_free(to);
    *to = (Version){from->mode, {0}, from->whole};
    buffer_append(&to->contents, buffer_text(&from->contents), from->contents.length);
}

// An ACL's mask shows in the group's bits, so those are not compared.
static bool version_equal(const Version *first, const Version *second) {
    return !((first->mode ^ second->mode) & (S_IFMT | S_IXUSR)) &&
           text_buffers_equal(&first->contents, &second->contents);
}

// False if it has gone, or is another account's and closed to the caller, and so to the caller's git.
static bool version_read(const GitFile *file, Version *version) {
    AUTO_OPENED Opened opened = {.fd = -1};
    version->mode = file->status.st_mode;
    if (S_ISLNK(version->mode)) {
        ssize_t length = readlinkat(file->folder, file->name, buffer_reserve(&version->contents, PATH_MAX), PATH_MAX);
        buffer_commit(&version->contents, length < 0 ? 0 : (size_t)length);
        return version->whole = length >= 0;
    }
    if (S_ISREG(version->mode) && file->status.st_size <= GIT_CONFIG_MAX_BYTES) {
        if (opened_open(file->folder, file->name, S_IRUSR, &opened))
            version->whole = file_read_descriptor(opened.fd, GIT_CONFIG_MAX_BYTES, &version->contents, &(Error){0});
        else if (errno != EACCES || file->part != GIT_PART_HOOK)
            return false;
    }
    if (!version->whole)
        text_append(&version->contents, "%llu %lld %lld", (unsigned long long)file->status.st_ino,
                    (long long)file->status.st_size, (long long)file->status.st_mtime);
    return true;
}

static GuardedFile *find_file(const Guard *guard, const char *path) {
    const json_t *place = json_object_get(guard->places, path);
    return place ? &guard->files[json_integer_value(place)] : NULL;
}

static bool accept_version(Guard *guard, const char *path, const Version *version, Error *error) {
    GuardedFile *known = find_file(guard, path);
    if (!known) {
        json_object_set_new_nocheck(guard->places, path, json_integer((json_int_t)guard->count));
        guard->files = memory_resize(guard->files, guard->count + 1, sizeof *guard->files);
        *(known = &guard->files[guard->count++]) = (GuardedFile){0};
        guard->bytes += PATH_MAX;
    }
    guard->bytes += version->contents.length - known->accepted.contents.length;
    version_copy(&known->accepted, version);
    if (guard->learning)
        version_copy(&known->original, version);
    return guard->bytes <= MOST_KEPT_BYTES ||
           error_set(error, "%s brings git's settings and hooks over the limit of %d bytes", path, MOST_KEPT_BYTES);
}

static bool write_version(int folder, const char *name, const Version *version) {
    if (S_ISLNK(version->mode))
        return symlinkat(buffer_text(&version->contents), folder, name) == 0;
    AUTO_CLOSE int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return fd >= 0 && descriptor_write_all(fd, version->contents.data, version->contents.length) &&
           fchmod(fd, version->mode & 0777) == 0;
}

// Gives the file a name that git never reads, and puts `replacement`, if it is whole, in its place. Returns the new
// path. Git's own lock is not waited for, since the agent could hold it.
static char *set_aside(const GitFile *file, const Version *replacement, Error *error) {
    AUTO_FREE char *aside = string_format(SET_ASIDE_PREFIX "%08x-%.100s", randombytes_random(), file->name);
    AUTO_FREE char *draft = string_format("%s.new", aside);
    bool drafted = replacement->whole && write_version(file->folder, draft, replacement);
    bool moved = (drafted && linkat(file->folder, file->name, file->folder, aside, 0) == 0) ||
                 renameat(file->folder, file->name, file->folder, aside) == 0 || errno == ENOENT;
    if (!moved || (replacement->whole && !(drafted && renameat(file->folder, draft, file->folder, file->name) == 0))) {
        error_errno(error, "cannot set %s aside (it is %s)", file->path, moved ? aside : "still there");
        unlinkat(file->folder, draft, 0);
        return NULL;
    }
    return string_format("%.*s%s", (int)(path_name(file->path) - file->path), file->path, aside);
}

static bool set_aside_whole(Guard *guard, const GitFile *file, const char *reason, Error *error) {
    const GuardedFile *known = find_file(guard, file->path);
    AUTO_FREE char *aside = set_aside(file, known ? &known->accepted : &(Version){0}, error);
    if (!aside)
        return false;
    AUTO_FREE char *from = text_quote_word(aside), *to = text_quote_word(file->path);
    AUTO_FREE char *restore = string_format("mv %s %s", from, to);
    guard->on_set_aside(file->path, reason, restore, guard->context);
    return true;
}

static void report_settings(const Guard *guard, const char *path, const GitConfig *unsafe) {
    for (size_t i = 0; i < unsafe->count && i < MOST_REPORTED_KEYS; i++) {
        const GitSetting *setting = &unsafe->items[i];
        char *words[] = {"git",   "config", "--file",     (char *)path,
                         "--add", "--",     setting->key, setting->value ? setting->value : "true"};
        AUTO_FREE char *restore = text_quote_words(&(StringList){words, COUNT_OF(words)});
        AUTO_FREE char *reason = string_format("the setting %.200s", setting->key);
        guard->on_set_aside(path, reason, restore, guard->context);
    }
}

static const char *path_in_tree(const Guard *guard, const char *path) {
    for (size_t i = 0; i < guard->trees.count; i++)
        if (path_below(path, guard->trees.items[i]))
            return path_below(path, guard->trees.items[i]);
    return path + 1;
}

static bool judge_config(Guard *guard, const GitFile *file, const Version *now, Error *error) {
    const GuardedFile *known = find_file(guard, file->path);
    const Buffer *before = known ? &known->original.contents : &(Buffer){0};
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO(version_free) Version mended = {now->mode, {0}, true};
    const char *relative = path_in_tree(guard, file->path);
    if (!S_ISREG(now->mode) || !now->whole ||
        !git_config_judge(relative, before, &now->contents, &unsafe, &mended.contents))
        return set_aside_whole(guard, file, "a configuration that is not a plain, valid file", error);
    if (unsafe.count == 0)
        return accept_version(guard, file->path, now, error);
    if (!git_config_is_harmless(relative, before, &mended.contents) ||
        (!known && strcmp(file->name, "config.worktree") == 0)) {
        AUTO_FREE char *reason = string_format("a configuration with the setting %.200s", unsafe.items[0].key);
        return set_aside_whole(guard, file, reason, error);
    }
    AUTO_FREE char *aside = set_aside(file, &mended, error);
    if (aside)
        report_settings(guard, file->path, &unsafe);
    return aside && accept_version(guard, file->path, &mended, error);
}

// It is empty while `git worktree add` writes it.
static bool leads_home(const Version *commondir) {
    const char *text = buffer_text(&commondir->contents);
    return S_ISREG(commondir->mode) && (commondir->contents.length == 0 || strcmp(text, "../..\n") == 0);
}

static bool judge(const GitFile *file, void *context, Error *error) {
    Guard *guard = context;
    AUTO(version_free) Version now = {0};
    if (file->part == GIT_PART_WORKTREE) {
        guard->on_worktree(file->path, guard->context);
        return true;
    }
    if (!version_read(file, &now))
        return true;
    if (guard->learning)
        return accept_version(guard, file->path, &now, error);
    const GuardedFile *known = find_file(guard, file->path);
    if ((known && version_equal(&known->accepted, &now)) || (file->part == GIT_PART_COMMONDIR && leads_home(&now)))
        return true;
    if (file->part == GIT_PART_CONFIG)
        return judge_config(guard, file, &now, error);
    return set_aside_whole(guard, file, file->part == GIT_PART_HOOK ? "a hook" : "a way to another repository", error);
}

bool guard_check(Guard *guard, Error *error) {
    guard->scan = (GitScan){judge, guard, guard->scan.skipped_hooks, guard->scan.watch};
    bool fine = true;
    for (size_t i = 0; i < guard->trees.count; i++)
        fine &= git_scan_tree(&guard->scan, guard->trees.items[i], error);
    for (size_t i = 0; i < guard->repositories.count; i++)
        fine &= git_scan_repository(&guard->scan, guard->repositories.items[i], error);
    return fine;
}

bool guard_begin(Guard *guard, Error *error) {
    guard->places = json_object();
    guard->learning = true;
    bool learnt = guard_check(guard, error);
    guard->learning = false;
    return learnt;
}

void guard_free(Guard *guard) {
    for (size_t i = 0; i < guard->count; i++) {
        version_free(&guard->files[i].original);
        version_free(&guard->files[i].accepted);
    }
    free(guard->files);
    json_decref(guard->places);
    list_free(&guard->trees);
    list_free(&guard->repositories);
    *guard = (Guard){0};
}
