#include "cli/policy/masks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"

// A folder past either limit is covered whole, so that nesting cannot carry a file out of the walk's sight.
enum { DEEPEST = 200, LONGEST_PATH = PATH_MAX - NAME_MAX - 2 };
enum { MOST_WATCHED = 1024 };

typedef struct {
    MaskSearch *search;
    const Share *share;
    enum {
        WALK_ALL,
        WALK_NAMED, // only into folders that a pattern names
        WALK_NEW,   // covers even what looks familiar, since a new file may have the number of an old one
        WALK_LINKS, // everywhere, for the other names of hidden files
    } mode;
    Error *error;
} Walk;

static char *key_for(MaskKind kind, const char *path) {
    return string_format("%d%s", kind, path);
}

const char *mask_search_alias(const MaskSearch *search, MaskKind kind, const char *path) {
    AUTO_FREE char *key = json_object_size(search->aliases) ? key_for(kind, path) : NULL;
    return key ? json_string_value(json_object_get(search->aliases, key)) : NULL;
}

static bool record(const Walk *walk, MaskKind kind, const char *path, const struct stat *status) {
    MaskSearch *search = walk->search;
    AUTO_FREE char *key = key_for(kind, path);
    AUTO_JSON *identity =
        json_sprintf("%jx %jx", (uintmax_t)status->st_ino, S_ISDIR(status->st_mode) ? 0 : (uintmax_t)status->st_ctime);
    const json_t *known = json_object_get(search->covered, key);
    if (json_equal(known, identity) && (walk->mode != WALK_NEW || kind == MASK_PIN))
        return true;
    if (!known && json_object_size(search->covered) == MOST_MASKS)
        return error_set(walk->error,
                         "files.hide and files.protect match over the limit of %d paths, such as %s; "
                         "name their folders instead",
                         MOST_MASKS, path);
    if (!known && kind == MASK_HIDE)
        list_add(&search->fresh, path);
    json_object_set_nocheck(search->covered, key, identity);
    list_add(&search->found.paths[kind], path);
    return true;
}

// The folders above are pinned, or moving one would carry the file away from its rule before the next session.
static bool mask(const Walk *walk, MaskKind kind, const char *path, const struct stat *status, bool movable) {
    const Share *share = plan_find_share(walk->search->plan, path);
    AUTO_FREE char *above = string_copy(path);
    while (strcmp(above, share->path) != 0 && path_go_up(above)) {
        list_add_unique(&walk->search->folders, above);
        struct stat folder;
        bool pinned = !movable && share->access == SHARE_WRITE && strcmp(above, share->path) != 0;
        if (pinned && lstat(above, &folder) == 0 && !record(walk, MASK_PIN, above, &folder))
            return false;
    }
    return record(walk, kind, path, status);
}

static bool mask_alias(const Walk *walk, MaskKind kind, const char *path, const char *matched) {
    const Share *share = plan_find_share(walk->search->plan, path);
    struct stat status;
    if (!share || lstat(path, &status) != 0 || (S_ISDIR(status.st_mode) && strcmp(share->path, path) == 0))
        return true;
    AUTO_FREE char *key = key_for(kind, path);
    json_object_set_new_nocheck(walk->search->aliases, key, json_string_nocheck(matched));
    return mask(walk, kind, path, &status, false);
}

static char *inode_key(const struct stat *status) {
    return string_format("%jx %jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

// What a matching link leads to is covered in its place, if that is shared.
static bool mask_match(const Walk *walk, MaskKind kind, const char *path, bool movable) {
    struct stat status;
    char target[PATH_MAX];
    if (lstat(path, &status) != 0) // In a folder that can be listed but not entered, the name is all that is known.
        return errno != EACCES || mask(walk, kind, path, &(struct stat){0}, movable);
    if (S_ISLNK(status.st_mode)) {
        if (!realpath(path, target) || stat(target, &status) != 0)
            return true;
        FileVerdict verdict = files_judge(&walk->search->rules, path, S_ISDIR(status.st_mode));
        return !(kind == MASK_HIDE ? verdict.hidden : verdict.protected) || mask_alias(walk, kind, target, path);
    }
    if (kind == MASK_HIDE && S_ISREG(status.st_mode) && status.st_nlink > 1) {
        AUTO_FREE char *key = inode_key(&status);
        json_object_set_new(walk->search->linked, key, json_string_nocheck(path));
    }
    return mask(walk, kind, path, &status, movable);
}

static bool mask_if_linked(const Walk *walk, const char *path) {
    struct stat status;
    AUTO_FREE char *key = lstat(path, &status) == 0 && status.st_nlink > 1 ? inode_key(&status) : NULL;
    const char *matched = key ? json_string_value(json_object_get(walk->search->linked, key)) : NULL;
    return !matched || mask_alias(walk, MASK_HIDE, path, matched);
}

static bool visit(const Walk *walk, int parent, const FileCursor *above, const FileCursor *cursor, const char *path,
                  bool is_folder, int depth);

static bool is_folder_entry(DIR *folder, const struct dirent *entry) {
    struct stat status;
    return entry->d_type != DT_UNKNOWN
               ? entry->d_type == DT_DIR
               : fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

static bool walk_folder(const Walk *walk, int parent, const FileCursor *cursor, const char *path, int depth) {
    bool too_deep = depth > DEEPEST || strlen(path) > LONGEST_PATH;
    const char *name = parent == AT_FDCWD ? path : path_name(path);
    AUTO_CLOSE int fd = too_deep ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    // An agent can close a folder in one session and open it in the next. Within one, covers stay on what it holds.
    if (fd < 0 && (too_deep || errno == EACCES || errno == EPERM))
        return walk->mode == WALK_LINKS || walk->search->started ||
               mask_match(walk, cursor->hides_below ? MASK_HIDE : MASK_PROTECT, path,
                          !cursor->named_below && !walk->search->rules.has_havens);
    AUTO_FOLDER DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ||
               error_errno(walk->error, "cannot look in %s for files to hide", path);
    descriptor_take(&fd);
    if ((cursor->named_below && walk->search->folders.count < MOST_WATCHED) || strcmp(path, walk->share->path) == 0)
        list_add_unique(&walk->search->folders, path);
    AUTO_FILE_CURSOR FileCursor inner = {0};
    size_t length = strlen(path) + 1;
    AUTO_FREE char *inner_path = memory_resize(string_format("%s/", path), length + sizeof(struct dirent), 1);
    for (const struct dirent *entry = NULL; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        snprintf(inner_path + length, sizeof(struct dirent), "%s", entry->d_name);
        bool is_folder = is_folder_entry(folder, entry);
        files_step(&walk->search->rules, cursor, inner_path, is_folder, &inner);
        if (!visit(walk, dirfd(folder), cursor, &inner, inner_path, is_folder, depth + 1))
            return false;
    }
    return true;
}

// `above` is NULL for a share itself.
static bool visit(const Walk *walk, int parent, const FileCursor *above, const FileCursor *cursor, const char *path,
                  bool is_folder, int depth) {
    const FileVerdict *verdict = &cursor->verdict;
    if (above && is_folder && plan_find_share(walk->search->plan, path) != walk->share)
        return true;
    if (verdict->hidden && !cursor->hides_below)
        return mask_match(walk, MASK_HIDE, path, verdict->movable);
    if (walk->mode == WALK_LINKS)
        return is_folder ? walk_folder(walk, parent, cursor, path, depth) : mask_if_linked(walk, path);
    bool writable = walk->share->access == SHARE_WRITE;
    if (writable && verdict->protected && !(above && above->verdict.protected) &&
        !mask_match(walk, MASK_PROTECT, path, false))
        return false;
    for (MaskKind kind = MASK_PROTECT; kind < MASK_KINDS; kind++)
        if (mask_search_alias(walk->search, kind, path) && !mask_match(walk, kind, path, false))
            return false;
    bool wanted = cursor->hides_below || (writable && cursor->protects_below);
    return !wanted || (above && walk->mode == WALK_NAMED && !cursor->named_below) ||
           walk_folder(walk, parent, cursor, path, depth);
}

char *mask_explain(const char *path, const Rule *rule, MaskKind kind) {
    const char *fix = rule->layer.kind == LAYER_CEILING ? "only an administrator can remove that rule"
                      : kind == MASK_HIDE               ? "to let it be read, add it to files.show in your policy"
                                                        : "to let it be changed, remove that rule";
    return string_format("%s is %s by \"%s\" in files.%s (%s); %s", path, kind == MASK_HIDE ? "hidden" : "protected",
                         rule->text, kind == MASK_HIDE ? "hide" : "protect", rule->layer.name, fix);
}

static bool walk_share(Walk *walk) {
    const Share *share = walk->share;
    const FileRules *rules = &walk->search->rules;
    struct stat status;
    if (fstat(share->fd, &status) != 0)
        return error_errno(walk->error, "cannot look at %s", share->path);
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(rules, share->path, S_ISDIR(status.st_mode), &cursor);
    bool is_project = rules->places.project && strcmp(rules->places.project, share->path) == 0;
    if (cursor.verdict.hidden && !cursor.hides_below &&
        (is_project || files_is_own_share(rules->policy, share->path))) {
        AUTO_FREE char *reason = mask_explain(share->path, cursor.verdict.hidden, MASK_HIDE);
        return error_set(walk->error, "%s", reason);
    }
    return (walk->mode == WALK_LINKS && !is_project) ||
           visit(walk, AT_FDCWD, NULL, &cursor, share->path, S_ISDIR(status.st_mode), 0);
}

bool mask_search_all(MaskSearch *search, Error *error) {
    const Plan *plan = search->plan;
    list_free(&search->folders);
    for (size_t i = 0; i < plan->share_count; i++)
        if (!walk_share(&(Walk){search, &plan->shares[i], WALK_ALL, error}))
            return false;
    for (size_t i = 0; i < plan->share_count && json_object_size(search->linked); i++)
        if (!walk_share(&(Walk){search, &plan->shares[i], WALK_LINKS, error}))
            return false;
    return true;
}

bool mask_search_start(MaskSearch *search, const Policy *policy, const FilePlaces *places, const Plan *plan,
                       Error *error) {
    *search = (MaskSearch){.plan = plan, .covered = json_object(), .aliases = json_object(), .linked = json_object()};
    files_compile(policy, places, &search->rules);
    return search->started = mask_search_all(search, error);
}

bool mask_search_folder(MaskSearch *search, const char *folder, Error *error) {
    Walk walk = {search, plan_find_share(search->plan, folder), WALK_NAMED, error};
    AUTO_FILE_CURSOR FileCursor cursor = {0};
    files_seek(&search->rules, folder, true, &cursor);
    return !walk.share || walk_folder(&walk, AT_FDCWD, &cursor, folder, 0);
}

bool mask_search_new(MaskSearch *search, const char *folder, const char *name, Error *error) {
    Walk walk = {search, plan_find_share(search->plan, folder), WALK_NEW, error};
    AUTO_FREE char *path = string_format("%s/%s", folder, name);
    struct stat status;
    if (!walk.share || lstat(path, &status) != 0)
        return true;
    AUTO_FILE_CURSOR FileCursor above = {0}, cursor = {0};
    files_seek(&search->rules, folder, true, &above);
    files_step(&search->rules, &above, path, S_ISDIR(status.st_mode), &cursor);
    return visit(&walk, AT_FDCWD, &above, &cursor, path, S_ISDIR(status.st_mode), 0);
}

void mask_search_free(MaskSearch *search) {
    files_free(&search->rules);
    masks_free(&search->found);
    list_free(&search->fresh);
    list_free(&search->folders);
    json_decref(search->covered);
    json_decref(search->aliases);
    json_decref(search->linked);
    *search = (MaskSearch){0};
}
