#include "cli/snapshot/repo_commits.h"

#include <stdlib.h>

#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_SHALLOW_BYTES = 64 << 20, MAX_DROPPED_SHOWN = 50, MAX_DROPPED_LINE_BYTES = 120 };

bool commits_is_supplied(const RepoPath *path, Supply supply) {
    const Entry *to = &path->of[SIDE_TO], *now = &path->of[SIDE_NOW];
    if (path->part != PART_OBJECT || to->kind != ENTRY_FILE || entry_same(to, now) || supply == SUPPLY_NONE)
        return false;
    if (now->kind)
        return repo_path_is_changed(path) && entry_same(&path->of[SIDE_FROM], now);
    return supply == SUPPLY_ALL || repo_path_is_changed(path);
}

bool commits_merge_shallow(const RepoScan *scan, const GitFolder *repository, Buffer *text, Error *error) {
    // An ID is passed over once it has been seen, and those that only `from` and `to` have are not wanted.
    static const Side order[] = {SIDE_NOW, SIDE_FROM, SIDE_TO};
    AUTO_JSON *seen = json_object();
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        AUTO_BUFFER Buffer contents = {0};
        if (!git_copy_read(scan->store, &repository->of[order[i]], "shallow", MAX_SHALLOW_BYTES, &contents, error))
            return false;
        AUTO_LIST StringList ids = {0};
        list_split(&ids, buffer_text(&contents), '\n');
        for (size_t j = 0; j < ids.count; j++) {
            if (order[i] != SIDE_FROM && !json_object_get(seen, ids.items[j]))
                text_append(text, "%s\n", ids.items[j]);
            json_object_set_new_nocheck(seen, ids.items[j], json_true());
        }
    }
    return true;
}

bool commits_open(const RepoScan *scan, const GitFolder *repository, Commits *commits, Error *error) {
    *commits = (Commits){.scan = scan, .repository = repository};
    Side side = repository->exists[SIDE_NOW] ? SIDE_NOW : SIDE_TO;
    if (!git_scratch_make(&repository->formats[side], &commits->scratch, error))
        return false;
    commits->objects = path_join(commits->scratch.path, "objects");
    AUTO_BUFFER Buffer shallow = {0};
    if (!commits_merge_shallow(scan, repository, &shallow, error))
        return false;
    if (shallow.length && !git_scratch_write(&commits->scratch, "shallow", shallow.data, shallow.length, error))
        return false;
    Entry present;
    if (!git_copy_find(scan->store, &repository->of[SIDE_NOW], "objects", &present, error))
        return false;
    if (!entry_is_folder(&present))
        return true;
    AUTO_FREE char *objects = string_format("%s/%s/objects", scan->project, repository->path);
    return git_scratch_borrow(&commits->scratch, objects, error);
}

// Git uses a pack only if its index lies in the same folder, and a run that was killed may have left the project just
// one of the two.
static bool supply_other_half(Commits *commits, const char *inner, Error *error) {
    bool is_pack = text_ends_with(inner, ".pack");
    if (!is_pack && !text_ends_with(inner, ".idx"))
        return true;
    int stem = (int)(strrchr(inner, '.') - inner);
    AUTO_FREE char *other = string_format("%.*s.%s", stem, inner, is_pack ? "idx" : "pack");
    const GitFolder *repository = commits->repository;
    ObjectStore *store = commits->scan->store;
    Entry now;
    if (!git_copy_find(store, &repository->of[SIDE_NOW], other, &now, error))
        return false;
    // Then it is supplied in its own turn.
    if (!now.kind)
        return true;
    Entry to;
    if (!git_copy_find(store, &repository->of[SIDE_TO], other, &to, error))
        return false;
    return git_copy_in(store, &to, &commits->scratch, other, error);
}

bool commits_supply_more(Commits *commits, Error *error) {
    Supply earlier = commits->supply++;
    for (const RepoPath *path = NULL; (path = repo_scan_next(commits->scan, commits->repository, path));) {
        if (!commits_is_supplied(path, commits->supply) || commits_is_supplied(path, earlier))
            continue;
        if (path->folder != commits->repository || !path_below(path->inner, "objects"))
            continue;
        if (!git_copy_in(commits->scan->store, &path->of[SIDE_TO], &commits->scratch, path->inner, error))
            return false;
        if (!supply_other_half(commits, path->inner, error))
            return false;
    }
    return true;
}

static bool has_omitted_objects(const Commits *commits) {
    for (const RepoPath *path = NULL; (path = repo_scan_next(commits->scan, commits->repository, path));)
        if (commits_is_supplied(path, SUPPLY_ALL) && path->of[SIDE_TO].omitted)
            return true;
    return false;
}

// Supplies more objects until a command that visits them succeeds.
static bool supply_for(Commits *commits, const GitCommand *command, Error *error) {
    while (!git_scratch_run(&commits->scratch, command, error)) {
        if (commits->supply < SUPPLY_ALL) {
            if (!commits_supply_more(commits, error))
                return false;
            continue;
        }
        if (has_omitted_objects(commits))
            return error_set(error, "a pack that it needs was too large for the snapshot");
        // What is missing even now was missing in `to` as well, as it is from a partial clone.
        return true;
    }
    return true;
}

static void format_range(const StringList *sources, const StringList *tips, Buffer *input) {
    for (size_t i = 0; i < sources->count; i++)
        text_append(input, "%s\n", sources->items[i]);
    for (size_t i = 0; i < tips->count; i++)
        text_append(input, "^%s\n", tips->items[i]);
}

bool commits_require(Commits *commits, const StringList *wanted, const StringList *present, Error *error) {
    if (wanted->count == 0)
        return true;
    AUTO_BUFFER Buffer input = {0};
    format_range(wanted, present, &input);
    GitCommand visit = {.words = GIT_WORDS("rev-list", "--objects", "--quiet", "--stdin"), .input = &input};
    return supply_for(commits, &visit, error);
}

bool commits_require_index(Commits *commits, const GitFolder *folder, Error *error) {
    ObjectStore *store = commits->scan->store;
    AUTO_LISTING Listing listing = {0};
    if (!folder->exists[SIDE_TO])
        return true;
    if (!listing_load(store, &folder->of[SIDE_TO].hash, &listing, error))
        return false;
    if (listing_find(&listing, "index")->kind != ENTRY_FILE)
        return true;
    for (const Item *item = listing.items; item < listing.items + listing.count; item++) {
        if (item->entry.kind != ENTRY_FILE || git_entry_classify(item->name, S_IFREG).kind != GIT_ENTRY_INDEX)
            continue;
        if (!git_copy_in(store, &item->entry, &commits->scratch, item->name, error))
            return false;
    }
    GitCommand visit = {.words = GIT_WORDS("rev-list", "--objects", "--quiet", "--indexed-objects")};
    return supply_for(commits, &visit, error);
}

static bool list_range(const Commits *commits, const char *const *words, const StringList *sources,
                       const StringList *tips, StringList *lines, Error *error) {
    if (sources->count == 0)
        return true;
    AUTO_BUFFER Buffer input = {0};
    format_range(sources, tips, &input);
    return git_scratch_list(&commits->scratch, words, &input, lines, error);
}

// A ref may name an object that the person has pruned, or that a session has deleted.
#define RANGE "--ignore-missing", "--stdin"

bool commits_find_unreached(const Commits *commits, const StringList *sources, const StringList *tips,
                            StringList *unreached, Error *error) {
    if (!list_range(commits, GIT_WORDS("rev-list", RANGE), sources, tips, unreached, error))
        return false;
    list_sort(unreached);
    return true;
}

bool commits_peel(const Commits *commits, char **id, Error *error) {
    AUTO_LIST StringList source = {0};
    list_add(&source, *id);
    AUTO_LIST StringList found = {0};
    if (!list_range(commits, GIT_WORDS("rev-list", "--max-count=1", RANGE), &source, &(StringList){0}, &found, error))
        return false;
    if (found.count == 0)
        return true;
    free(*id);
    *id = string_copy(found.items[0]);
    return true;
}

bool commits_report_dropped(const Commits *commits, const StringList *sources, const StringList *tips, Error *error) {
    AUTO_LIST StringList counted = {0};
    if (!list_range(commits, GIT_WORDS("rev-list", "--count", RANGE), sources, tips, &counted, error))
        return false;
    size_t count = counted.count ? strtoul(counted.items[0], NULL, 10) : 0;
    if (count == 0)
        return true;
    AUTO_FREE char *limit = string_format("--max-count=%d", MAX_DROPPED_SHOWN);
    AUTO_LIST StringList lines = {0};
    if (!list_range(commits, GIT_WORDS("log", "--date-order", limit, "--abbrev=12", "--format=%h %s", RANGE), sources,
                    tips, &lines, error))
        return false;
    StringList *notes = &commits->scan->report->notes;
    list_adopt(notes, string_format("This drops %zu commit%s from %s/:", count, count == 1 ? "" : "s",
                                    commits->repository->path));
    for (size_t i = 0; i < lines.count && i < MAX_DROPPED_SHOWN; i++)
        list_adopt(notes, string_format("  %.*s", MAX_DROPPED_LINE_BYTES, lines.items[i]));
    if (count > MAX_DROPPED_SHOWN)
        list_adopt(notes, string_format("  ... and %zu older", count - MAX_DROPPED_SHOWN));
    return true;
}

void commits_close(Commits *commits) {
    git_scratch_free(&commits->scratch);
    free(commits->objects);
    *commits = (Commits){0};
}
