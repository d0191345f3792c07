// Walks one repository, with those of its submodules and worktrees.
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli/fs/native.h"
#include "cli/git/check.h"
#include "cli/git/format.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// What the baseline has for a folder. A repository's note goes on with what identifies it.
#define NOTE_REPOSITORY "repository "
#define NOTE_FOLDER "folder"
#define NOTE_WORK_TREE "work tree"
#define NOTE_UNSEEN "unseen"
// A further note, under the repository's path with this added, for one that was not the person's own.
#define NOTE_FOREIGN "foreign"
#define FOREIGN_SUFFIX "/."

enum { MAX_DEPTH = 64, MAX_WORK_TREE_DEPTH = 3 };

typedef enum {
    ZONE_KNOWN,     // each name has the meaning that the table gives it
    ZONE_MODULES,   // modules/, and a folder on the way from there to a submodule's repository
    ZONE_WORKTREES, // worktrees/
    ZONE_UNKNOWN,   // a folder that git does not make
    ZONE_SET_ASIDE,
} Zone;

typedef struct {
    Check *check;
    Repository *repository;
    const char *path, *inner; // `inner` is "" at the repository's top
    Zone zone;
    int depth;
    int fd;
} Folder;

static void walk(const Folder *folder, const Buffer *listing);
static void scan(Check *check, Repository *repository, const struct stat *status);

static char *inner_of(const Folder *folder, const char *name) {
    return folder->inner[0] ? string_format("%s/%s", folder->inner, name) : string_copy(name);
}

static GitEntryKind classify(const Folder *folder, const char *inner, mode_t type) {
    return folder->zone == ZONE_KNOWN ? git_entry_classify(inner, type).kind : GIT_ENTRY_UNKNOWN;
}

static bool is_head(const char *name) {
    return strcasecmp(name, "HEAD") == 0;
}

// Most names are plain files of data, and their type and name say all that there is to know.
static bool needs_a_look(const char *name, mode_t type, const void *context) {
    const Folder *folder = context;
    if (!S_ISREG(type) || is_head(name) || git_name_is_dot_git(name, strlen(name)))
        return true;
    if (folder->zone == ZONE_SET_ASIDE || (!folder->inner[0] && text_starts_with(name, SET_ASIDE_PREFIX)))
        return false;
    AUTO_FREE char *inner = inner_of(folder, name);
    GitEntryKind kind = classify(folder, inner, type);
    return !git_entry_is_data(kind) || kind == GIT_ENTRY_PACKED_REFS || kind == GIT_ENTRY_INDEX ||
           kind == GIT_ENTRY_REFTABLE;
}

// What a folder's names mean depends on where it lies in its repository.
static char *cache_key(const Folder *folder) {
    return string_format("%d %zu %s", folder->zone, strlen(folder->inner), folder->path);
}

// Sets errno when it returns false.
static bool list(const Folder *folder, Buffer *listing) {
    int64_t now = scan_clock();
    struct stat status;
    if (fstat(folder->fd, &status) != 0)
        return false;
    check_note_folder(folder->check, &status);
    AUTO_FREE char *key = cache_key(folder);
    if (scan_cache_get(&folder->check->guard->cache, key, &status, listing))
        return true;
    if (!listing_read(folder->fd, needs_a_look, folder, listing))
        return false;
    scan_cache_put(&folder->check->guard->cache, key, &status, now, listing);
    return true;
}

static bool has_note(const Version *version, const char *note) {
    return version && S_ISDIR(version->mode) && text_starts_with(buffer_text(&version->contents), note);
}

// While learning, stores the note. Otherwise, says whether the person's folder had it.
static bool is_noted(Check *check, const GitFile *file, const char *note) {
    if (check->pass != PASS_LEARN)
        return has_note(check_original(check, file), note);
    Version version = {.mode = S_IFDIR, .contents = {.data = (char *)note, .length = strlen(note)}};
    return check_is_original(check, file, &version);
}

// For a folder that we cannot look into, which would hide files from us and not from git.
static void judge_unseen(Check *check, const GitFile *file, const char *reason) {
    if (is_noted(check, file, NOTE_UNSEEN))
        return;
    if (!text_starts_with(file->inner, SET_ASIDE_PREFIX)) {
        set_aside_and_tell(check, file, reason);
        return;
    }
    // It has been set aside already. That is enough if git cannot pass through it, to a link that it may hold.
    Error error;
    error_set(&error, "%s cannot be read; delete it", file->path);
    if (faccessat(file->folder, file->name, X_OK, 0) == 0)
        check_fail(check, &error);
}

// False if there is nothing more to do with it.
static bool open_folder(Check *check, const GitFile *file, int depth, Opened *opened) {
    if (depth > MAX_DEPTH) {
        judge_unseen(check, file, "folders that are nested too deeply");
        return false;
    }
    if (opened_open(file->folder, file->name, S_IRUSR | S_IXUSR, opened) && S_ISDIR(opened->status.st_mode) &&
        faccessat(opened->fd, ".", X_OK, 0) == 0)
        return true;
    // It has been replaced since it was listed, or it is another account's and the caller's git cannot pass through it
    // either. With ACLs git's own temporary folders are like that, and the account opens them as the session ends.
    bool is_replaced = errno != EACCES && errno != EMFILE && errno != ENFILE && errno != EIO;
    if (check->pass == PASS_LIVE && (is_replaced || faccessat(file->folder, file->name, X_OK, 0) != 0))
        check->guard->missed_a_watch = true;
    else if (!is_replaced)
        judge_unseen(check, file, "a folder that cannot be read");
    return false;
}

static void enter(const Folder *parent, const GitFile *file, Zone zone) {
    Check *check = parent->check;
    // What has been set aside counts from the top, so that each round brings a deep tree further up.
    int depth = zone == ZONE_SET_ASIDE && !parent->inner[0] ? 1 : parent->depth + 1;
    Folder folder = {check, parent->repository, file->path, file->inner, zone, depth, -1};
    AUTO_BUFFER Buffer listing = {0};
    AUTO_FREE char *key = cache_key(&folder);
    check_note_folder(check, &file->status);
    // An unchanged folder of objects or refs need not even be opened. A watch must come before the look, though.
    if (!check->guard->watch && scan_cache_get(&check->guard->cache, key, &file->status, &listing) && !listing.length)
        return;
    buffer_free(&listing);
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!open_folder(check, file, folder.depth, &opened))
        return;
    folder.fd = opened.fd;
    check_watch(check, file->path, true);
    if (list(&folder, &listing))
        walk(&folder, &listing);
    else if (errno != ENOENT)
        judge_unseen(check, file, "a folder that cannot be read");
}

static void enter_repository(const Folder *parent, const GitFile *file, const Repository *common) {
    Check *check = parent->check;
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!open_folder(check, file, parent->depth + 1, &opened))
        return;
    // It has moved with the repository around it, or by itself, or not at all.
    AUTO_FREE char *old_path = string_format("%s/%s", parent->repository->old_path, file->inner);
    bool is_known = scan_knows_repository(check, old_path);
    Repository repository = {
        .fd = opened.fd,
        .path = file->path,
        .old_path = is_known ? old_path : scan_old_path(check, file->path, &opened),
        .common = common,
        .depth = parent->depth + 1,
    };
    scan(check, &repository, &opened.status);
    if (common && check->pass == PASS_LIVE && check->guard->on_worktree)
        check->guard->on_worktree(file->path, check->guard->context);
}

// A submodule's name may hold slashes, so a folder here may be a repository, or only on the way to one. The agent
// cannot change which of the two a folder of the person's is.
static void enter_module(const Folder *parent, const GitFile *file) {
    Check *check = parent->check;
    const Version *original = check->pass == PASS_LEARN ? NULL : check_original(check, file);
    bool is_repository = has_note(original, NOTE_REPOSITORY);
    if (!is_repository && !has_note(original, NOTE_FOLDER)) {
        AUTO_OPENED Opened opened = {.fd = -1};
        if (!open_folder(check, file, parent->depth + 1, &opened))
            return;
        // At the start, a stray file must not hide the person's submodules below it.
        if (check->pass == PASS_LEARN)
            is_repository = folder_holds(opened.fd, "config") && folder_holds(opened.fd, "HEAD");
        else
            is_repository = folder_holds(opened.fd, "config") || folder_holds(opened.fd, "HEAD");
    }
    if (is_repository) {
        enter_repository(parent, file, NULL);
        return;
    }
    is_noted(check, file, NOTE_FOLDER);
    enter(parent, file, ZONE_MODULES);
}

static bool keeps_all(const char *name, mode_t type, const void *context) {
    return true;
}

// Whether it is a linked work tree, or holds nothing but those.
static bool leads_to_work_trees(int parent, const char *name, int depth) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(parent, name, S_IRUSR | S_IXUSR, &opened) || !S_ISDIR(opened.status.st_mode))
        return false;
    if (folder_holds(opened.fd, ".git"))
        return true;
    AUTO_BUFFER Buffer listing = {0};
    if (depth == 0 || !listing_read(opened.fd, keeps_all, NULL, &listing))
        return false;
    mode_t type;
    size_t at = 0;
    for (const char *below; (below = listing_next(&listing, &at, &type));)
        if (!leads_to_work_trees(opened.fd, below, depth - 1))
            return false;
    return listing.length > 0;
}

// People who work with a bare repository often keep their worktrees in it.
static bool is_work_tree(const Folder *parent, const GitFile *file) {
    Check *check = parent->check;
    const Version *original = check->pass == PASS_LEARN ? NULL : check_original(check, file);
    if (original)
        return has_note(original, NOTE_WORK_TREE);
    bool is_bare = strcmp(path_name(parent->repository->path), ".git") != 0 && parent->repository->depth == 0;
    if (check->pass != PASS_LEARN && (!is_bare || parent->inner[0]))
        return false;
    if (!leads_to_work_trees(file->folder, file->name, MAX_WORK_TREE_DEPTH))
        return false;
    is_noted(check, file, NOTE_WORK_TREE);
    return true;
}

static void enter_unknown(const Folder *parent, const GitFile *file) {
    Check *check = parent->check;
    // A folder in the place of one of git's files.
    if (classify(parent, file->inner, S_IFREG) != GIT_ENTRY_UNKNOWN && !is_noted(check, file, NOTE_FOLDER)) {
        set_aside_and_tell(check, file, "a folder in the place of a file");
        return;
    }
    if (is_work_tree(parent, file)) {
        list_add(&check->inner_trees, file->path);
        return;
    }
    bool is_persons = is_noted(check, file, NOTE_FOLDER) || has_note(check_original(check, file), NOTE_UNSEEN);
    // Git does not read a new one, so it may stay until the end, with no link in it. The person's may be huge.
    if (check->pass == PASS_LIVE ? !is_persons : is_persons)
        enter(parent, file, ZONE_UNKNOWN);
    else if (check->pass == PASS_LAST)
        set_aside_and_tell(check, file, NULL);
}

static bool are_hooks_read_only(const Check *check, const GitFile *file) {
    AUTO_FREE char *inode = guard_inode_text(&file->status);
    return check->pass != PASS_LEARN && list_contains(&check->guard->record.read_only_hooks, inode);
}

// Git only reads objects, and checks each against its name, so their folders can wait until the end.
static bool holds_only_objects(const GitFile *file) {
    bool is_loose = text_starts_with(file->inner, "objects/") && strlen(file->inner) == strlen("objects/00");
    return is_loose || strcmp(file->inner, "lfs/objects") == 0;
}

static void look_at_folder(const Folder *parent, const GitFile *file) {
    Check *check = parent->check;
    if (parent->zone == ZONE_MODULES)
        enter_module(parent, file);
    else if (parent->zone == ZONE_WORKTREES)
        enter_repository(parent, file, parent->repository);
    else if (file->kind != GIT_ENTRY_FOLDER)
        enter_unknown(parent, file);
    else if (strcmp(file->inner, "modules") == 0)
        enter(parent, file, ZONE_MODULES);
    else if (strcmp(file->inner, "worktrees") == 0)
        enter(parent, file, parent->repository->common ? ZONE_UNKNOWN : ZONE_WORKTREES);
    else if (strcmp(file->inner, "hooks") == 0 && are_hooks_read_only(check, file))
        return;
    else if (check->pass != PASS_LIVE || !holds_only_objects(file))
        enter(parent, file, ZONE_KNOWN);
}

// A folder that lies too deep is set aside in its turn, which brings it to the top.
static void look_at_set_aside(const Folder *parent, const GitFile *file) {
    Check *check = parent->check;
    if (check->pass == PASS_LEARN)
        return;
    bool is_folder = S_ISDIR(file->status.st_mode);
    if (is_folder && parent->depth >= MAX_DEPTH && parent->inner[0]) {
        free(set_aside(check, file, NULL));
        return;
    }
    if (is_folder)
        enter(parent, file, ZONE_SET_ASIDE);
    disarm(check, file);
}

// Any folder with a HEAD and a little more is a repository to git, wherever it lies. So is one with a .git.
static bool makes_a_repository(const Folder *folder, const char *name) {
    if (git_name_is_dot_git(name, strlen(name)))
        return true;
    if (!folder->inner[0] || !is_head(name))
        return false;
    // Git has begun to clone a submodule since enter_module looked. The next check takes the folder for a repository.
    bool is_new_module = folder->zone == ZONE_MODULES && strcmp(folder->inner, "modules") != 0 &&
                         !baseline_find(&folder->check->guard->record.baseline, folder->path);
    if (is_new_module && folder->check->pass == PASS_LIVE)
        return false;
    return folder_looks_like_repository(folder->fd);
}

static void look_at(const Folder *folder, const char *name) {
    AUTO_FREE char *path = string_format("%s/%s", folder->path, name);
    AUTO_FREE char *inner = inner_of(folder, name);
    GitFile file = {.repository = folder->repository, .folder = folder->fd, .name = name, .path = path, .inner = inner};
    if (!git_file_find(&file))
        return;
    file.kind = classify(folder, inner, file.status.st_mode);
    bool is_set_aside = !folder->inner[0] && text_starts_with(name, SET_ASIDE_PREFIX);
    if (is_set_aside || folder->zone == ZONE_SET_ASIDE)
        look_at_set_aside(folder, &file);
    else if (makes_a_repository(folder, name) && S_ISDIR(file.status.st_mode) &&
             !is_noted(folder->check, &file, NOTE_FOLDER))
        set_aside_and_tell(folder->check, &file, "a repository inside a repository");
    else if (S_ISDIR(file.status.st_mode))
        look_at_folder(folder, &file);
    else if (makes_a_repository(folder, name))
        judge_as_unsafe(folder->check, &file, "a repository inside a repository");
    else
        judge_file(folder->check, &file);
}

// Files come first: a config matters most, and it says how the rest is read.
static void walk(const Folder *folder, const Buffer *listing) {
    for (int wants_folders = 0; wants_folders <= 1; wants_folders++) {
        mode_t type;
        size_t at = 0;
        for (const char *name; (name = listing_next(listing, &at, &type));)
            if (S_ISDIR(type) == wants_folders && check_count(folder->check, folder->path))
                look_at(folder, name);
    }
}

// What a repository is known by when it has been moved. A new folder can have the inode of a deleted one, so this has
// the time of its refs/ too, which seldom changes.
static char *identify(int folder, const struct stat *status) {
    struct stat refs = {0};
    fstatat(folder, "refs", &refs, AT_SYMLINK_NOFOLLOW);
    AUTO_FREE char *inode = guard_inode_text(status);
    return string_format("%s %lld", inode, (long long)native_modified(&refs));
}

static void learn_repository(Check *check, const Repository *repository, const struct stat *status) {
    AUTO_FREE char *identity = identify(repository->fd, status);
    AUTO_FREE char *note = string_format(NOTE_REPOSITORY "%s", identity);
    is_noted(check, &(GitFile){.path = repository->path}, note);
    if (!repository->common)
        learn_branches(check, repository);
}

// What a repository holds at the start is accepted unchecked. If an account owns it then, an agent may have made it
// where no guard looks, such as in /tmp. It keeps its owner, so that the person's git goes on distrusting it.
static void note_if_foreign(Check *check, const Repository *repository, const struct stat *status) {
    AUTO_FREE char *key = string_format("%s" FOREIGN_SUFFIX, repository->old_path);
    if (check->pass == PASS_LEARN && status->st_uid != geteuid())
        is_noted(check, &(GitFile){.path = key}, NOTE_FOREIGN);
    if (check->pass == PASS_LAST && baseline_find(&check->guard->record.baseline, key))
        list_adopt(&check->guard->foreign, guard_inode_text(status));
}

static void scan(Check *check, Repository *repository, const struct stat *status) {
    // A pointer may have led here before the repository around it was reached.
    if (json_is_true(json_object_get(check->visited, repository->path)))
        return;
    json_object_set_new_nocheck(check->visited, repository->path, json_true());
    json_object_set_new_nocheck(check->scanned, repository->path, json_string_nocheck(repository->old_path));
    if (check->pass == PASS_LEARN)
        learn_repository(check, repository, status);
    if (check->guard->take_over)
        note_if_foreign(check, repository, status);
    repository->id_bytes = repository->common ? repository->common->id_bytes : GIT_SHA1_BYTES;
    Folder top = {check, repository, repository->path, "", ZONE_KNOWN, repository->depth, repository->fd};
    check_watch(check, repository->path, true);
    AUTO_BUFFER Buffer listing = {0};
    if (!list(&top, &listing) && errno != ENOENT) {
        Error error;
        error_errno(&error, "cannot list %s", repository->path);
        check_fail(check, &error);
    }
    walk(&top, &listing);
    if (check->pass != PASS_LEARN && !repository->common)
        judge_symbolic_refs(check, repository);
    judge_index(check, repository);
    // The list grows while this runs.
    for (size_t i = 0; i < repository->set_aside.count; i++) {
        AUTO_FREE char *name = string_copy(repository->set_aside.items[i]);
        look_at(&top, name);
    }
    list_free(&repository->set_aside);
}

void scan_repository(Check *check, const char *path, const char *old_path, const Opened *opened) {
    Repository repository = {.fd = opened->fd, .path = path, .old_path = old_path};
    scan(check, &repository, &opened->status);
}

bool scan_knows_repository(const Check *check, const char *path) {
    return has_note(baseline_find(&check->guard->record.baseline, path), NOTE_REPOSITORY);
}

// From another place, a relative path in its settings could lead to a file of the agent's.
static bool has_relative_setting(const Check *check, const char *repository) {
    AUTO_FREE char *path = string_format("%s/config", repository);
    const Version *version = baseline_find(&check->guard->record.baseline, path);
    AUTO_GIT_CONFIG GitConfig config = {0};
    if (version && version->is_whole)
        git_config_parse(&version->contents, &config);
    for (const GitSetting *setting = config.items; setting < config.items + config.count; setting++)
        if (setting->value && strstr(setting->value, "../") && strcmp(setting->key, "core.worktree") != 0)
            return true;
    return false;
}

const char *scan_old_path(const Check *check, const char *path, const Opened *opened) {
    AUTO_FREE char *identity = identify(opened->fd, &opened->status);
    const char *old_path = json_string_value(json_object_get(check->guard->repositories, identity));
    if (!old_path || scan_knows_repository(check, path) || has_relative_setting(check, old_path))
        return path;
    return old_path;
}

void scan_index_repositories(Guard *guard) {
    const Baseline *baseline = &guard->record.baseline;
    guard->repositories = json_object();
    for (size_t i = 0; i < baseline->paths.count; i++)
        if (has_note(&baseline->versions[i], NOTE_REPOSITORY))
            json_object_set_new_nocheck(guard->repositories,
                                        baseline->versions[i].contents.data + strlen(NOTE_REPOSITORY),
                                        json_string_nocheck(baseline->paths.items[i]));
}
