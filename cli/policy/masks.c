#include "cli/policy/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/fs/native.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

// A folder past either limit is masked whole, so that nesting cannot carry a file out of the walk's sight.
enum { MAX_DEPTH = 200, MAX_FOLDER_PATH = PATH_MAX - NAME_MAX - 2 };
enum { MAX_WATCHED = 1024 };
enum { MAX_REDACTED = 512 }; // any more are only hidden

typedef struct {
    MaskSearch *search;
    const Share *share;
    enum {
        WALK_ALL,
        WALK_NAMED, // only into folders that a pattern names
        WALK_NEW,   // masks even what seems unchanged, since a new file may have the inode number of an old one
        WALK_LINKS, // everywhere, for hard links to hidden files
    } mode;
    Error *error;
} Walk;

static char *key_for(MaskKind kind, const char *path) {
    return string_format("%d%s", kind, path);
}

const char *mask_search_alias(const MaskSearch *search, MaskKind kind, const char *path) {
    if (json_object_size(search->aliases) == 0)
        return NULL;
    AUTO_FREE char *key = key_for(kind, path);
    return json_string_value(json_object_get(search->aliases, key));
}

// A file or folder that is made anew often gets the inode number of the one that it replaces, so the time of change is
// part of this. That time also moves for other reasons, and root then finds the mask in place and does nothing.
static json_t *identity_of(const struct stat *status) {
    return json_pack("[II]", (json_int_t)status->st_ino, (json_int_t)native_changed(status));
}

// Whether the path in a key of `masked` now leads to nothing, or to another file.
static bool has_moved(const char *key, const json_t *identity) {
    struct stat status;
    if (lstat(key + 1, &status) != 0)
        return errno != EACCES;
    return (json_int_t)status.st_ino != json_integer_value(json_array_get(identity, 0));
}

bool mask_search_forget_moved(MaskSearch *search) {
    size_t count = json_object_size(search->masked);
    const char *key = NULL;
    json_t *identity = NULL;
    void *next = NULL;
    json_object_foreach_safe(search->masked, next, key, identity) {
        if (has_moved(key, identity))
            json_object_del(search->masked, key);
    }
    return json_object_size(search->masked) < count;
}

bool mask_search_has(const MaskSearch *search, MaskKind kind, const char *path) {
    AUTO_FREE char *key = key_for(kind, path);
    return json_object_get(search->masked, key) != NULL;
}

// Only the paths that are there now count against the limit.
static bool has_room(MaskSearch *search) {
    if (json_object_size(search->masked) >= MAX_MASKS)
        mask_search_forget_moved(search);
    return json_object_size(search->masked) < MAX_MASKS;
}

// Adds the path to what was found, unless the same file is masked there already.
static bool add_mask(const Walk *walk, MaskKind kind, const char *path, const struct stat *status) {
    MaskSearch *search = walk->search;
    AUTO_FREE char *key = key_for(kind, path);
    AUTO_JSON *identity = identity_of(status);
    const json_t *known = json_object_get(search->masked, key);
    if (json_equal(known, identity) && walk->mode != WALK_NEW)
        return true;
    if (!known && !has_room(search))
        return error_set(walk->error,
                         "files.hide and files.protect match over the limit of %d paths, such as %s; "
                         "name their folders instead",
                         MAX_MASKS, path);
    if (!known && kind == MASK_HIDE)
        list_add(&search->fresh, path);
    json_object_set_nocheck(search->masked, key, identity);
    list_add(&search->found.paths[kind], path);
    return true;
}

// Has each shared folder above `path` watched. With `needs_pins`, those that the agent could move are pinned too.
static bool hold_folders_above(const Walk *walk, const char *path, bool needs_pins) {
    AUTO_FREE char *above = string_copy(path);
    while (path_go_up(above)) {
        const Share *share = plan_find_share(walk->search->plan, above);
        if (!share)
            break;
        list_add_unique(&walk->search->folders, above);
        // A share is a mount point already.
        if (!needs_pins || share->access != SHARE_WRITE || strcmp(above, share->path) == 0)
            continue;
        struct stat folder;
        if (lstat(above, &folder) != 0)
            continue;
        if (!add_mask(walk, MASK_PIN, above, &folder))
            return false;
    }
    return true;
}

// Under each of its names that a rule matches, it must be redacted and not hidden.
static bool is_redacted(const MaskSearch *search, const char *path) {
    FileVerdict own = files_judge(&search->rules, path, false);
    const char *matched = mask_search_alias(search, MASK_HIDE, path);
    if (!matched)
        return own.redacted;
    return files_judge(&search->rules, matched, false).redacted && (own.redacted || !own.hidden);
}

static RedactedVerdict judge_if_redacted(const Walk *walk, const char *path, const struct stat *status) {
    MaskSearch *search = walk->search;
    if (!search->redactor.judge || !S_ISREG(status->st_mode) || !is_redacted(search, path))
        return REDACTED_COVER;
    if (search->redacted.count >= MAX_REDACTED && !list_contains(&search->redacted, path))
        return REDACTED_COVER;
    list_add_unique(&search->redacted, path);
    return search->redactor.judge(path, status, walk->mode == WALK_NEW, search->redactor.context);
}

// The folders above are pinned, or moving one would carry the file away from its rule before the next session. That is
// not needed for a `movable` file, which its rule matches anywhere.
static bool mask(const Walk *walk, MaskKind kind, const char *path, const struct stat *status, bool movable) {
    RedactedVerdict verdict = kind == MASK_HIDE ? judge_if_redacted(walk, path, status) : REDACTED_COVER;
    if (!hold_folders_above(walk, path, !movable && verdict != REDACTED_OPEN))
        return false;
    return verdict != REDACTED_COVER || add_mask(walk, kind, path, status);
}

// Masks `path` as another name of the file at `matched`, unless it is outside every share or is a shared folder itself.
static bool mask_alias(const Walk *walk, MaskKind kind, const char *path, const char *matched) {
    const Share *share = plan_find_share(walk->search->plan, path);
    if (!share)
        return true;
    struct stat status;
    if (lstat(path, &status) != 0)
        return true;
    if (S_ISDIR(status.st_mode) && strcmp(share->path, path) == 0)
        return true;
    // Of several names that a rule matches, one that is hidden outright decides.
    const char *earlier = mask_search_alias(walk->search, kind, path);
    AUTO_FREE char *key = key_for(kind, path);
    if (!earlier || kind != MASK_HIDE || files_judge(&walk->search->rules, earlier, false).redacted)
        json_object_set_new_nocheck(walk->search->aliases, key, json_string_nocheck(matched));
    return mask(walk, kind, path, &status, false);
}

static char *inode_key(const struct stat *status) {
    return string_format("%jx %jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

// What a matching symbolic link leads to is masked in its place.
static bool mask_target(const Walk *walk, MaskKind kind, const char *link) {
    char target[PATH_MAX];
    if (!realpath(link, target))
        return true;
    struct stat status;
    if (stat(target, &status) != 0)
        return true;
    // A pattern may be for folders alone, so the link is judged again as what it leads to.
    FileVerdict verdict = files_judge(&walk->search->rules, link, S_ISDIR(status.st_mode));
    const Rule *rule = kind == MASK_HIDE ? verdict.hidden : verdict.protected;
    if (!rule)
        return true;
    return mask_alias(walk, kind, target, link);
}

static bool mask_match(const Walk *walk, MaskKind kind, const char *path, bool movable) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (errno != EACCES)
            return true;
        // Its folder can be listed but not entered, so the name is all that is known.
        return mask(walk, kind, path, &(struct stat){0}, movable);
    }
    if (S_ISLNK(status.st_mode))
        return mask_target(walk, kind, path);
    if (kind == MASK_HIDE && S_ISREG(status.st_mode) && status.st_nlink > 1) {
        AUTO_FREE char *key = inode_key(&status);
        if (!json_object_get(walk->search->linked, key) || !is_redacted(walk->search, path))
            json_object_set_new(walk->search->linked, key, json_string_nocheck(path));
    }
    return mask(walk, kind, path, &status, movable);
}

// Hides the file if it is a hard link to a hidden one.
static bool mask_if_linked(const Walk *walk, const char *path) {
    struct stat status;
    if (lstat(path, &status) != 0 || status.st_nlink <= 1)
        return true;
    AUTO_FREE char *key = inode_key(&status);
    const char *matched = json_string_value(json_object_get(walk->search->linked, key));
    if (!matched)
        return true;
    return mask_alias(walk, MASK_HIDE, path, matched);
}

static bool visit(const Walk *walk, int parent, const FileCursor *above, const FileCursor *cursor, const char *path,
                  bool is_folder, int depth);

static bool is_folder_entry(int folder, const char *name, mode_t type) {
    if (type)
        return S_ISDIR(type);
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

// A folder that cannot be searched is masked whole, since an agent could close it in one session and open it in the
// next. That is needed only at the start: during a session, the masks on what it holds stay in place.
static bool mask_unsearchable(const Walk *walk, const FileCursor *cursor, const char *path) {
    if (walk->mode == WALK_LINKS || walk->search->started)
        return true;
    bool movable = !cursor->named_below && !walk->search->rules.has_exceptions;
    return mask_match(walk, cursor->hides_below ? MASK_HIDE : MASK_PROTECT, path, movable);
}

static bool visit_entries(const Walk *walk, int folder, const FileCursor *cursor, const char *path, int depth) {
    AUTO_BUFFER Buffer listing = {0};
    if (!native_list(folder, &listing)) {
        if (walk->search->started)
            return error_errno(walk->error, "cannot look in %s for files to hide", path);
        return mask_unsearchable(walk, cursor, path);
    }
    AUTO_FILE_CURSOR FileCursor inner = {0};
    // One buffer serves for every entry's path. No name is longer than a whole struct dirent.
    size_t length = strlen(path) + 1;
    AUTO_FREE char *inner_path = memory_resize(string_format("%s/", path), length + sizeof(struct dirent), 1);
    mode_t type;
    size_t at = 0;
    for (const char *name; (name = listing_next(&listing, &at, &type));) {
        snprintf(inner_path + length, sizeof(struct dirent), "%s", name);
        bool is_folder = is_folder_entry(folder, name, type);
        files_step(&walk->search->rules, cursor, inner_path, is_folder, &inner);
        if (!visit(walk, folder, cursor, &inner, inner_path, is_folder, depth + 1))
            return false;
    }
    return true;
}

static bool walk_folder(const Walk *walk, int parent, const FileCursor *cursor, const char *path, int depth) {
    if (depth > MAX_DEPTH || strlen(path) > MAX_FOLDER_PATH)
        return mask_unsearchable(walk, cursor, path);
    const char *name = parent == AT_FDCWD ? path : path_name(path);
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return mask_unsearchable(walk, cursor, path);
    if (fd < 0) {
        bool is_no_folder = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
        if (is_no_folder)
            return true;
        return error_errno(walk->error, "cannot look in %s for files to hide", path);
    }
    bool is_worth_watching = cursor->named_below && walk->search->folders.count < MAX_WATCHED;
    if (is_worth_watching || strcmp(path, walk->share->path) == 0)
        list_add_unique(&walk->search->folders, path);
    return visit_entries(walk, fd, cursor, path, depth);
}

// A path that was masked as another name of some file stays masked when it is replaced.
static bool mask_again_if_alias(const Walk *walk, const char *path) {
    for (MaskKind kind = MASK_PROTECT; kind < MASK_KINDS; kind++) {
        if (!mask_search_alias(walk->search, kind, path))
            continue;
        if (!mask_match(walk, kind, path, false))
            return false;
    }
    return true;
}

// False if nothing is there. Of a path in a folder that is closed to us nothing is known, and `status` is all zero.
static bool examine(const char *path, struct stat *status) {
    if (lstat(path, status) == 0)
        return true;
    *status = (struct stat){0};
    return errno == EACCES;
}

// A path that the plan masked for a reason of its own stays masked when it is replaced. A link there is left alone.
static bool mask_again_if_planned(const Walk *walk, const char *path) {
    const json_t *kind = json_object_get(walk->search->planned, path);
    struct stat status;
    if (!kind || !examine(path, &status) || S_ISLNK(status.st_mode))
        return true;
    return mask(walk, (MaskKind)json_integer_value(kind), path, &status, false);
}

// `cursor` is at `path`, and `above` at its folder. `above` is NULL for a share itself.
static bool visit(const Walk *walk, int parent, const FileCursor *above, const FileCursor *cursor, const char *path,
                  bool is_folder, int depth) {
    const FileVerdict *verdict = &cursor->verdict;
    // A share inside this one has a walk of its own.
    if (above && is_folder && plan_find_share(walk->search->plan, path) != walk->share)
        return true;
    if (verdict->hidden && !cursor->hides_below)
        return mask_match(walk, MASK_HIDE, path, verdict->movable);
    if (walk->mode == WALK_LINKS)
        return is_folder ? walk_folder(walk, parent, cursor, path, depth) : mask_if_linked(walk, path);
    bool writable = walk->share->access == SHARE_WRITE;
    bool is_in_protected_folder = above && above->verdict.protected;
    bool needs_protection = writable && verdict->protected && !is_in_protected_folder;
    if (needs_protection && !mask_match(walk, MASK_PROTECT, path, false))
        return false;
    if (!mask_again_if_alias(walk, path))
        return false;
    if (!mask_again_if_planned(walk, path))
        return false;
    bool may_match_below = cursor->hides_below || (writable && cursor->protects_below);
    if (!may_match_below)
        return true;
    if (above && walk->mode == WALK_NAMED && !cursor->named_below)
        return true;
    return walk_folder(walk, parent, cursor, path, depth);
}

char *mask_explain(const char *path, const FileVerdict *verdict, MaskKind kind) {
    const Rule *rule = kind == MASK_HIDE ? verdict->hidden : verdict->protected;
    const char *state = kind == MASK_HIDE ? "hidden" : "protected";
    const char *list = kind == MASK_HIDE ? "hide" : "protect";
    const char *fix = kind == MASK_HIDE ? "to let it be read, add it to files.show in your policy"
                                        : "to let it be changed, remove that rule";
    if (kind == MASK_HIDE && verdict->redacted) {
        state = "redacted";
        list = "redact";
        fix = "to let the real one be read, add --show with its name, or add it to files.show in your policy";
    }
    if (rule->layer.kind == LAYER_CEILING)
        fix = "only an administrator can remove that rule";
    return string_format("%s is %s by \"%s\" in files.%s (%s); %s", path, state, rule->text, list, rule->layer.name,
                         fix);
}

static bool walk_share(const Walk *walk) {
    const Share *share = walk->share;
    const FileRules *rules = &walk->search->rules;
    struct stat status;
    if (fstat(share->fd, &status) != 0)
        return error_errno(walk->error, "cannot look at %s", share->path);
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(rules, share->path, S_ISDIR(status.st_mode), &cursor);
    bool is_project = rules->places.project && strcmp(rules->places.project, share->path) == 0;
    bool is_asked_for = is_project || files_is_own_share(rules->policy, share->path);
    bool is_hidden_whole = cursor.verdict.hidden && !cursor.hides_below;
    if (is_asked_for && is_hidden_whole) {
        AUTO_FREE char *reason = mask_explain(share->path, &cursor.verdict, MASK_HIDE);
        return error_set(walk->error, "%s", reason);
    }
    if (walk->mode == WALK_LINKS && !is_project)
        return true;
    // If this share lies in another, moving a folder between the two would carry it away from its path.
    if (!hold_folders_above(walk, share->path, true))
        return false;
    return visit(walk, AT_FDCWD, NULL, &cursor, share->path, S_ISDIR(status.st_mode), 0);
}

bool mask_search_all(MaskSearch *search, Error *error) {
    const Plan *plan = search->plan;
    list_free(&search->folders);
    const char *path = NULL;
    const json_t *kind = NULL;
    json_object_foreach(search->planned, path, kind) {
        if (!mask_again_if_planned(&(Walk){search, NULL, WALK_ALL, error}, path))
            return false;
    }
    for (size_t i = 0; i < plan->share_count; i++)
        if (!walk_share(&(Walk){search, &plan->shares[i], WALK_ALL, error}))
            return false;
    // The second walk reads the whole project, so it is made only if a hidden file has a hard link.
    if (json_object_size(search->linked) == 0)
        return true;
    for (size_t i = 0; i < plan->share_count; i++)
        if (!walk_share(&(Walk){search, &plan->shares[i], WALK_LINKS, error}))
            return false;
    return true;
}

// The plan has these masks, so they are noted as found already.
static void adopt_planned(MaskSearch *search, MaskKind kind) {
    const StringList *paths = &search->plan->masks.paths[kind];
    for (size_t i = 0; i < paths->count; i++) {
        struct stat status;
        if (!examine(paths->items[i], &status))
            continue;
        AUTO_FREE char *key = key_for(kind, paths->items[i]);
        json_object_set_new_nocheck(search->masked, key, identity_of(&status));
        json_object_set_new_nocheck(search->planned, paths->items[i], json_integer(kind));
    }
}

bool mask_search_start(MaskSearch *search, const Policy *policy, const FilePlaces *places, const Plan *plan,
                       Redactor redactor, Error *error) {
    *search = (MaskSearch){.plan = plan, .masked = json_object(), .aliases = json_object(), .linked = json_object()};
    search->planned = json_object();
    search->redactor = redactor;
    files_compile(policy, places, &search->rules);
    adopt_planned(search, MASK_PIN);
    adopt_planned(search, MASK_PROTECT);
    return mask_search_all(search, error);
}

bool mask_search_folder(MaskSearch *search, const char *folder, Error *error) {
    Walk walk = {search, plan_find_share(search->plan, folder), WALK_NAMED, error};
    if (!walk.share)
        return true;
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(&search->rules, folder, true, &cursor);
    return walk_folder(&walk, AT_FDCWD, &cursor, folder, 0);
}

bool mask_search_new(MaskSearch *search, const char *folder, const char *name, Error *error) {
    Walk walk = {search, plan_find_share(search->plan, folder), WALK_NEW, error};
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    struct stat status;
    if (!walk.share || lstat(path, &status) != 0)
        return true;
    AUTO_FILE_CURSOR FileCursor above = {0};
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(&search->rules, folder, true, &above);
    files_step(&search->rules, &above, path, S_ISDIR(status.st_mode), &cursor);
    return visit(&walk, AT_FDCWD, &above, &cursor, path, S_ISDIR(status.st_mode), 0);
}

void mask_search_free(MaskSearch *search) {
    files_free(&search->rules);
    masks_free(&search->found);
    list_free(&search->fresh);
    list_free(&search->folders);
    list_free(&search->redacted);
    json_decref(search->masked);
    json_decref(search->aliases);
    json_decref(search->linked);
    json_decref(search->planned);
    *search = (MaskSearch){0};
}
