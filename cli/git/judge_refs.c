// Refs: which branches are the person's, where symbolic refs lead, and replace refs in a reftable.
#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "cli/git/check.h"
#include "cli/git/reftable.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/tree.h"

#define BRANCHES "refs/heads/"
// Where the baseline has a repository's branches, one on each line. No file has such a path.
#define BRANCHES_PATH "%s//branches"

enum { MAX_TABLES = 1000, MAX_SYMBOLIC_BYTES = 2 * GIT_REF_MAX_NAME_BYTES };

static bool read_plain(int folder, const char *name, Version *version) {
    GitFile file = {.folder = folder, .name = name};
    if (!git_file_find(&file) || !S_ISREG(file.status.st_mode))
        return false;
    return version_read(folder, name, &file.status, GIT_REFS_MAX_BYTES, version) && version->is_whole;
}

// `folder` is reftable/, and `list` what its tables.list holds.
static bool read_tables(int folder, const Version *list, const char *prefix, json_t *refs, uint64_t *newest) {
    AUTO_LIST StringList names = {0};
    list_split(&names, buffer_text(&list->contents), '\n');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_VERSION Version table = {0};
        if (i == MAX_TABLES || strchr(names.items[i], '/') || !read_plain(folder, names.items[i], &table))
            return false;
        if (!git_reftable_read(&table.contents, prefix, refs, newest))
            return false;
    }
    return true;
}

// `name` is packed-refs or tables.list.
static void list_stored_branches(Check *check, const char *repository, int folder, const char *name, Buffer *names) {
    int64_t now = scan_clock();
    GitFile file = {.folder = folder, .name = name};
    AUTO_FREE char *key = string_format("branches %s %s", name, repository);
    if (!git_file_find(&file) || scan_cache_get(&check->guard->cache, key, &file.status, names))
        return;
    AUTO_VERSION Version stored = {0};
    if (!read_plain(folder, name, &stored))
        return;
    AUTO_BUFFER Buffer found = {0};
    if (strcmp(name, "packed-refs") == 0) {
        for (const char *at = buffer_text(&stored.contents); (at = strchr(at, ' ')); at++)
            if (text_starts_with(at + 1, BRANCHES))
                text_append(&found, "%.*s\n", (int)strcspn(at + 1, " \n"), at + 1);
    } else {
        AUTO_JSON *refs = json_object();
        read_tables(folder, &stored, BRANCHES, refs, &(uint64_t){0});
        for (void *at = json_object_iter(refs); at; at = json_object_iter_next(refs, at))
            text_append(&found, "%s\n", json_object_iter_key(at));
    }
    scan_cache_put(&check->guard->cache, key, &file.status, now, &found);
    buffer_append(names, buffer_text(&found), found.length);
}

static bool is_any(const char *name, mode_t type, const void *context) {
    return true;
}

// `inner` is the path of `name` in the repository.
static void list_loose_branches(int parent, const char *name, const char *inner, int depth, Buffer *names) {
    AUTO_CLOSE int folder = tree_open(parent, name);
    AUTO_BUFFER Buffer listing = {0};
    if (folder < 0 || depth > GIT_REF_MAX_DEPTH || !listing_read(folder, is_any, NULL, &listing))
        return;
    mode_t type;
    size_t at = 0;
    for (const char *below; (below = listing_next(&listing, &at, &type));) {
        AUTO_FREE char *path = string_format("%s/%s", inner, below);
        if (S_ISDIR(type))
            list_loose_branches(folder, below, path, depth + 1, names);
        else
            text_append(names, "%s\n", path);
    }
}

void learn_branches(Check *check, const Repository *repository) {
    AUTO_VERSION Version names = {.mode = S_IFREG};
    AUTO_CLOSE int refs = tree_open(repository->fd, "refs");
    if (refs >= 0)
        list_loose_branches(refs, "heads", "refs/heads", 0, &names.contents);
    list_stored_branches(check, repository->path, repository->fd, "packed-refs", &names.contents);
    AUTO_CLOSE int tables = tree_open(repository->fd, "reftable");
    if (tables >= 0)
        list_stored_branches(check, repository->path, tables, "tables.list", &names.contents);
    AUTO_FREE char *path = string_format(BRANCHES_PATH, repository->path);
    check_is_original(check, &(GitFile){.path = path}, &names);
}

json_t *find_persons_branches(const Check *check, const Repository *repository) {
    AUTO_FREE char *path = string_format(BRANCHES_PATH, repository->old_path);
    return make_line_set(baseline_find(&check->guard->record.baseline, path));
}

// A commit writes to whatever path a symbolic ref names, even with ".." in it or a link on the way. In refs/ there are
// no links.
static bool leads_out_of_refs(const GitFile *file) {
    AUTO_OPENED Opened opened = {.fd = -1};
    // Such as one under a lease, which git would wait for.
    if (!opened_open(file->folder, file->name, S_IRUSR, &opened))
        return errno == EWOULDBLOCK;
    char text[MAX_SYMBOLIC_BYTES + 1] = {0};
    ssize_t length = read(opened.fd, text, MAX_SYMBOLIC_BYTES);
    if (!text_starts_with(text, "ref:"))
        return false;
    // Git writes the first of these in a new clone, and beside a reftable.
    if (strcmp(text, "ref: refs/heads/.invalid\n") == 0 || strcmp(text, "ref: HEAD\n") == 0)
        return (size_t)length != strlen(text);
    AUTO_FREE char *value = git_ref_parse(&(Buffer){.data = text, .length = (size_t)length}, GIT_SHA1_BYTES);
    return length == MAX_SYMBOLIC_BYTES || !git_ref_target(value);
}

static bool may_hold_refs(const char *inner) {
    const char *own = git_entry_classify(inner, S_IFDIR).inner;
    return !own[0] || path_below(own, "refs") || strcmp(own, "worktrees") == 0;
}

// `may_be_moved` says that a folder above has changed, so that it may have brought old files with it.
static void judge_refs_in(Check *check, Repository *repository, int folder, const char *folder_path, int depth,
                          bool may_be_moved) {
    AUTO_LIST StringList names = {0};
    tree_list_names(folder, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = string_format("%s/%s", folder_path, names.items[i]);
        const char *inner = path_below(path, repository->path);
        GitFile file = {
            .repository = repository, .folder = folder, .name = names.items[i], .path = path, .inner = inner};
        if (!git_file_find(&file))
            continue;
        file.kind = git_entry_classify(inner, file.status.st_mode).kind;
        bool has_changed = may_be_moved || scan_changed_since(&file.status, check->guard->record.began);
        AUTO_OPENED Opened below = {.fd = -1};
        if (file.kind == GIT_ENTRY_FOLDER && may_hold_refs(inner) && depth < TREE_MAX_DEPTH &&
            opened_open(folder, file.name, S_IRUSR | S_IXUSR, &below))
            judge_refs_in(check, repository, below.fd, path, depth + 1, has_changed && check->pass == PASS_LAST);
        bool is_ref = file.kind == GIT_ENTRY_HEAD || file.kind == GIT_ENTRY_REF || file.kind == GIT_ENTRY_ROOT_REF;
        if (!is_ref || !has_changed || !leads_out_of_refs(&file))
            continue;
        AUTO_FREE char *aside = set_aside(check, &file, check_original(check, &file));
        if (aside)
            check_tell(check, path, "a symbolic ref that leads out of refs/", NULL);
    }
}

void judge_symbolic_refs(Check *check, Repository *repository) {
    judge_refs_in(check, repository, repository->fd, repository->path, 0,
                  !scan_knows_repository(check, repository->path));
}

// The old tables stay as they are, and a new one deletes the refs. Sets errno when it returns false.
static bool delete_refs(const GitFile *file, const Version *list, const StringList *names, uint64_t update_index) {
    AUTO_VERSION Version table = {.mode = list->mode};
    errno = EOVERFLOW;
    if (!update_index ||
        !git_reftable_write_deletions(names, file->repository->id_bytes, update_index, &table.contents))
        return false;
    AUTO_FREE char *name = string_format("0x%012llx-0x%012llx-%08x.ref", (unsigned long long)update_index,
                                         (unsigned long long)update_index, randombytes_random());
    if (!put_in_place(file->folder, name, &table))
        return false;
    const char *old = buffer_text(&list->contents);
    AUTO_VERSION Version longer = {.mode = list->mode};
    text_append(&longer.contents, "%s%s%s\n", old, text_ends_with(old, "\n") ? "" : "\n", name);
    return put_in_place(file->folder, file->name, &longer);
}

// The baseline has each of the person's as the loose ref that it would be, so it is known in any storage.
static void learn_replace_ref(Check *check, const GitFile *file, const char *name, const char *value) {
    AUTO_FREE char *path = string_format("%s/%s", file->repository->path, name);
    AUTO_VERSION Version loose = {.mode = S_IFREG | 0644, .is_whole = true};
    text_append(&loose.contents, "%s\n", value);
    check_is_original(check, &(GitFile){.path = path}, &loose);
}

void judge_replace_refs(Check *check, const GitFile *file, const Version *list) {
    AUTO_JSON *refs = json_object();
    uint64_t newest = 0;
    if (!read_tables(file->folder, list, REPLACE_REFS, refs, &newest) && check->pass == PASS_LAST) {
        AUTO_FREE char *notice = string_format(
            "%s: a table cannot be read, so look for replace refs yourself, with: git replace -l", file->path);
        check_tell_notice(check, &(GuardFinding){file->path, "a table that cannot be read", notice, false});
        return;
    }
    AUTO_FREE char *packed_path = string_format("%s/packed-refs", file->repository->old_path);
    AUTO_JSON *packed = make_line_set(baseline_find(&check->guard->record.baseline, packed_path));
    AUTO_LIST StringList planted = {0};
    const char *name;
    json_t *value;
    json_object_foreach(refs, name, value) {
        AUTO_FREE char *line = string_format("%s %s", json_string_value(value), name);
        if (check->pass == PASS_LEARN)
            learn_replace_ref(check, file, name, json_string_value(value));
        else if (!git_ref_is_id(json_string_value(value)) || !is_persons_replace_line(check, file, packed, line))
            list_add(&planted, name);
    }
    list_sort(&planted);
    if (planted.count && !delete_refs(file, list, &planted, newest + 1)) {
        Error error;
        error_errno(&error, "cannot take the new replace refs out of %s", file->path);
        check_fail(check, &error);
        return;
    }
    for (size_t i = 0; i < planted.count; i++) {
        char *words[] = {"git",        "--git-dir",      (char *)file->repository->path,
                         "update-ref", planted.items[i], (char *)git_refs_get(refs, planted.items[i])};
        AUTO_FREE char *restore = text_quote_words(&(StringList){words, COUNT_OF(words)});
        bool has_id = git_ref_is_id(git_refs_get(refs, planted.items[i]));
        check_tell(check, file->path, "a replacement for a part of the history", has_id ? restore : NULL);
    }
}
