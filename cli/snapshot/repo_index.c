#include "cli/snapshot/repo_index.h"

#include <stdlib.h>

#include "lib/base/json.h"

static const int64_t SECOND = 1000000000;

typedef struct {
    GitIndex of[SIDE_COUNT];
    size_t at[SIDE_COUNT]; // the next entry of each
    GitIndex merged;       // its paths belong to the others
} Indexes;

static void indexes_free(Indexes *indexes) {
    for (Side side = 0; side < SIDE_COUNT; side++)
        git_index_free(&indexes->of[side]);
    free(indexes->merged.entries);
}

static bool read_indexes(ObjectStore *store, const GitFolder *folder, Indexes *indexes) {
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const GitFormat *format = &folder->repository->formats[side];
        if (!git_copy_read_index(store, &folder->of[side], format, &indexes->of[side], &(Error){0}))
            return false;
        if (indexes->of[side].is_sparse)
            return false;
    }
    return true;
}

// Takes the first path that any index has left, and each one's entry for it, or NULL. False at the end.
static bool take_next(Indexes *indexes, const GitIndexEntry *entries[SIDE_COUNT]) {
    const GitIndexEntry *first = NULL;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        const GitIndex *index = &indexes->of[side];
        entries[side] = indexes->at[side] < index->count ? &index->entries[indexes->at[side]] : NULL;
        if (entries[side] && (!first || git_index_compare(entries[side], first) < 0))
            first = entries[side];
    }
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (entries[side] && git_index_compare(entries[side], first) == 0)
            indexes->at[side]++;
        else
            entries[side] = NULL;
    }
    return first != NULL;
}

static bool is_same(const GitIndexEntry *first, const GitIndexEntry *second) {
    return first && second ? git_index_same_entry(first, second) : first == second;
}

// Whether one path is listed as a file, and another lies below it.
static bool has_clash(const GitIndex *index) {
    AUTO_JSON *files = json_object();
    for (size_t i = 0; i < index->count; i++) {
        const char *path = index->entries[i].path;
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
            if (json_object_getn(files, path, (size_t)(slash - path)))
                return true;
        json_object_set_new_nocheck(files, path, json_true());
    }
    return false;
}

// False for a conflict. `written` is when the index that is there now was, in seconds.
static bool merge_entries(Indexes *indexes, int64_t written) {
    GitIndex *merged = &indexes->merged;
    size_t most = indexes->of[SIDE_TO].count + indexes->of[SIDE_NOW].count;
    merged->entries = memory_allocate(most + 1, sizeof *merged->entries);
    for (const GitIndexEntry *of[SIDE_COUNT]; take_next(indexes, of);) {
        bool stays = is_same(of[SIDE_FROM], of[SIDE_TO]) || is_same(of[SIDE_NOW], of[SIDE_TO]);
        if (!stays && !is_same(of[SIDE_NOW], of[SIDE_FROM]))
            return false;
        const GitIndexEntry *chosen = of[stays ? SIDE_NOW : SIDE_TO];
        if (!chosen)
            continue;
        if (chosen->stage != 0)
            return false;
        GitIndexEntry *entry = &merged->entries[merged->count++];
        *entry = *chosen;
        // Git distrusts the status of a file that is as new as its index. A newer index would hide that.
        if (!stays || git_index_modified(entry) >= written)
            memset(entry->status, 0, sizeof entry->status);
    }
    return !has_clash(merged);
}

bool repo_index_merge(const RepoScan *scan, const GitFolder *folder, const GitScratch *scratch, Entry *merged,
                      Error *error) {
    *merged = (Entry){0};
    Entry present;
    if (!git_copy_find(scan->store, &folder->of[SIDE_NOW], "index", &present, error))
        return false;
    AUTO(indexes_free) Indexes indexes = {0};
    if (present.kind != ENTRY_FILE || !read_indexes(scan->store, folder, &indexes))
        return true;
    if (!merge_entries(&indexes, present.modified / SECOND))
        return true;
    if (git_index_same(&indexes.merged, &indexes.of[SIDE_NOW])) {
        *merged = present;
        return true;
    }
    AUTO_BUFFER Buffer bytes = {0};
    git_index_format(&indexes.merged, git_format_id_bytes(&scratch->format), &bytes);
    if (!git_scratch_write(scratch, "index", bytes.data, bytes.length, error))
        return false;
    // This gives it a checksum.
    if (!git_scratch_run(scratch, &(GitCommand){.words = GIT_WORDS("update-index", "--force-write-index")}, error))
        return false;
    return git_copy_out(scan->store, scratch, "index", present.mode, merged, error);
}
