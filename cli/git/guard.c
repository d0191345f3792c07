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
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_KEPT_BYTES = 256 << 20, MAX_REPORTED_KEYS = 10 };

typedef struct {
    mode_t mode;     // 0 for a file that is not there
    Buffer contents; // of a file, or a link's target
    bool whole;      // false if it could not be read; `contents` is then only its inode, size and time
} Version;

struct GuardedFile {
    Version original; // from before the session
    Version accepted; // the latest that was judged harmless
};

static void version_free(Version *version) {
    buffer_free(&version->contents);
    *version = (Version){0};
}

static void version_copy(Version *to, const Version *from) {
    version_free(to);
    *to = (Version){.mode = from->mode, .whole = from->whole};
    buffer_append(&to->contents, buffer_text(&from->contents), from->contents.length);
}

// An ACL's mask shows in the group's bits, so those are not compared.
static bool version_equal(const Version *first, const Version *second) {
    return !((first->mode ^ second->mode) & (S_IFMT | S_IXUSR)) &&
           text_buffers_equal(&first->contents, &second->contents);
}

// False if it has gone, or is another account's and closed to the caller, and so to the caller's git.
static bool version_read(const GitFile *file, Version *version) {
    version->mode = file->status.st_mode;
    if (S_ISLNK(version->mode)) {
        ssize_t length = readlinkat(file->folder, file->name, buffer_reserve(&version->contents, PATH_MAX), PATH_MAX);
        buffer_commit(&version->contents, length < 0 ? 0 : (size_t)length);
        version->whole = length >= 0;
        return version->whole;
    }
    if (S_ISREG(version->mode) && file->status.st_size <= GIT_CONFIG_MAX_BYTES) {
        AUTO_OPENED Opened opened = {.fd = -1};
        bool is_open = opened_open(file->folder, file->name, S_IRUSR, &opened);
        // A hook that cannot be read can still be run.
        bool is_closed_hook = !is_open && errno == EACCES && file->part == GIT_PART_HOOK;
        if (!is_open && !is_closed_hook)
            return false;
        if (is_open)
            version->whole = file_read_descriptor(opened.fd, GIT_CONFIG_MAX_BYTES, &version->contents, &(Error){0});
    }
    if (!version->whole)
        text_append(&version->contents, "%llu %lld %lld", (unsigned long long)file->status.st_ino,
                    (long long)file->status.st_size, (long long)file->status.st_mtime);
    return true;
}

static GuardedFile *find_file(const Guard *guard, const char *path) {
    const json_t *index = json_object_get(guard->indexes, path);
    return index ? &guard->files[json_integer_value(index)] : NULL;
}

static bool accept_version(Guard *guard, const char *path, const Version *version, Error *error) {
    GuardedFile *known = find_file(guard, path);
    if (!known) {
        json_object_set_new_nocheck(guard->indexes, path, json_integer((json_int_t)guard->count));
        guard->files = memory_resize(guard->files, guard->count + 1, sizeof *guard->files);
        known = &guard->files[guard->count++];
        *known = (GuardedFile){0};
        // Even an empty file counts towards the limit.
        guard->bytes += PATH_MAX;
    }
    guard->bytes += version->contents.length - known->accepted.contents.length;
    version_copy(&known->accepted, version);
    if (guard->learning)
        version_copy(&known->original, version);
    if (guard->bytes > MAX_KEPT_BYTES)
        return error_set(error, "%s brings git's settings and hooks over the limit of %d bytes", path, MAX_KEPT_BYTES);
    return true;
}

// Sets errno when it returns false.
static bool write_draft(int folder, const char *name, const Version *version, Draft *draft) {
    if (S_ISLNK(version->mode))
        return draft_create_symlink(draft, folder, name, buffer_text(&version->contents));
    if (!draft_create(draft, folder, name, 0600))
        return false;
    if (!descriptor_write_all(draft->fd, version->contents.data, version->contents.length))
        return false;
    if (fchmod(draft->fd, version->mode & 0777) != 0)
        return false;
    return draft_close(draft);
}

static bool move_aside(const GitFile *file, const char *aside, Error *error) {
    if (renameat(file->folder, file->name, file->folder, aside) != 0 && errno != ENOENT)
        return error_errno(error, "cannot set %s aside (it is still there)", file->path);
    return true;
}

static bool replace_file(const GitFile *file, const char *aside, const Version *replacement, Error *error) {
    AUTO_FREE char *draft_name = string_format("%s.new", aside);
    AUTO_DRAFT Draft draft = {0};
    if (!write_draft(file->folder, draft_name, replacement, &draft)) {
        // The file must go even so, or an agent could keep it in place by filling the disk.
        int cause = errno;
        if (!move_aside(file, aside, error))
            return false;
        errno = cause;
        return error_errno(error, "cannot set %s aside (it is %s)", file->path, aside);
    }
    // With a hard link there is no moment at which git finds the file missing. Not every file can have one.
    bool is_linked = linkat(file->folder, file->name, file->folder, aside, 0) == 0;
    if (!is_linked && !move_aside(file, aside, error))
        return false;
    if (!draft_commit(&draft, file->name))
        return error_errno(error, "cannot set %s aside (it is %s)", file->path, aside);
    return true;
}

// Gives the file a name that git never reads, and puts `replacement`, if it is whole, in its place. Returns the new
// path. Git's own lock is not waited for, since the agent could hold it.
static char *set_aside(const GitFile *file, const Version *replacement, Error *error) {
    // Random, so that the agent cannot take the name first.
    AUTO_FREE char *aside = string_format(SET_ASIDE_PREFIX "%08x-%.100s", randombytes_random(), file->name);
    if (replacement->whole) {
        if (!replace_file(file, aside, replacement, error))
            return NULL;
    } else if (!move_aside(file, aside, error)) {
        return NULL;
    }
    return string_format("%.*s%s", (int)(path_name(file->path) - file->path), file->path, aside);
}

static bool set_aside_whole(Guard *guard, const GitFile *file, const char *reason, Error *error) {
    const GuardedFile *known = find_file(guard, file->path);
    AUTO_FREE char *aside = set_aside(file, known ? &known->accepted : &(Version){0}, error);
    if (!aside)
        return false;
    AUTO_FREE char *from = text_quote_word(aside);
    AUTO_FREE char *to = text_quote_word(file->path);
    AUTO_FREE char *restore = string_format("mv %s %s", from, to);
    guard->on_set_aside(file->path, reason, restore, guard->context);
    return true;
}

static void report_settings(const Guard *guard, const char *path, const GitConfig *unsafe) {
    for (size_t i = 0; i < unsafe->count && i < MAX_REPORTED_KEYS; i++) {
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
    static const char invalid[] = "a configuration that is not a plain, valid file";
    if (!S_ISREG(now->mode) || !now->whole)
        return set_aside_whole(guard, file, invalid, error);
    const char *relative = path_in_tree(guard, file->path);
    AUTO_GIT_CONFIG GitConfig unsafe = {0};
    AUTO(version_free) Version mended = {.mode = now->mode, .whole = true};
    if (!git_config_judge(relative, before, &now->contents, &unsafe, &mended.contents))
        return set_aside_whole(guard, file, invalid, error);
    if (unsafe.count == 0)
        return accept_version(guard, file->path, now, error);
    // Cutting a setting out could change how the rest is read, so the result is judged too.
    bool is_mended = git_config_is_harmless(relative, before, &mended.contents);
    bool is_new_worktree_config = !known && strcmp(file->name, "config.worktree") == 0;
    if (!is_mended || is_new_worktree_config) {
        AUTO_FREE char *reason = string_format("a configuration with the setting %.200s", unsafe.items[0].key);
        return set_aside_whole(guard, file, reason, error);
    }
    AUTO_FREE char *aside = set_aside(file, &mended, error);
    if (!aside)
        return false;
    report_settings(guard, file->path, &unsafe);
    return accept_version(guard, file->path, &mended, error);
}

// Whether a worktree's commondir leads to the repository that holds it. It is empty while `git worktree add` writes it.
static bool is_usual_commondir(const Version *commondir) {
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
    if (known && version_equal(&known->accepted, &now))
        return true;
    if (file->part == GIT_PART_COMMONDIR && is_usual_commondir(&now))
        return true;
    if (file->part == GIT_PART_CONFIG)
        return judge_config(guard, file, &now, error);
    return set_aside_whole(guard, file, file->part == GIT_PART_HOOK ? "a hook" : "a way to another repository", error);
}

bool guard_check(Guard *guard, Error *error) {
    guard->scan = (GitScan){
        .visit = judge,
        .context = guard,
        .skipped_hooks = guard->scan.skipped_hooks,
        .watch = guard->scan.watch,
    };
    // A failure in one place must not spare the others their check.
    bool fine = true;
    for (size_t i = 0; i < guard->trees.count; i++)
        fine &= git_scan_tree(&guard->scan, guard->trees.items[i], error);
    for (size_t i = 0; i < guard->repositories.count; i++)
        fine &= git_scan_repository(&guard->scan, guard->repositories.items[i], error);
    return fine;
}

bool guard_begin(Guard *guard, Error *error) {
    guard->indexes = json_object();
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
    json_decref(guard->indexes);
    list_free(&guard->trees);
    list_free(&guard->repositories);
    *guard = (Guard){0};
}
