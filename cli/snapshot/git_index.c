#include "cli/snapshot/git_index.h"

#include "cli/snapshot/risk.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

// See gitformat-index(5).
enum {
    INDEX_MAX_BYTES = 256 << 20,
    INDEX_HEADER_BYTES = 12,
    INDEX_STATUS_BYTES = 40,
    INDEX_MODE_OFFSET = 24,
    INDEX_EXTENDED_FLAG = 0x40,
    INDEX_MAX_STATED_LENGTH = 0xfff, // a longer name states this length too
    SHA1_BYTES = 20,
    SHA256_BYTES = 32,
};

static uint32_t read_number(const char *bytes) {
    const unsigned char *at = (const unsigned char *)bytes;
    return (uint32_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
}

// Zeroes what stat said of each staged file, and returns where the entries end; 0 if they do not parse.
static size_t blank_statuses(Buffer *index, size_t id_bytes) {
    if (index->length < INDEX_HEADER_BYTES || memcmp(index->data, "DIRC", 4) != 0)
        return 0;
    bool is_compressed = read_number(index->data + 4) == 4;
    size_t at = INDEX_HEADER_BYTES;
    for (uint32_t left = read_number(index->data + 8); left > 0; left--) {
        // An entry is a status, an object's ID, two or four bytes of flags, and a name.
        size_t flags = at + INDEX_STATUS_BYTES + id_bytes;
        size_t name = flags + 2;
        if (name + 2 >= index->length)
            return 0;
        if (index->data[flags] & INDEX_EXTENDED_FLAG)
            name += 2;
        size_t stated = (index->data[flags] & 0xf) << 8 | (unsigned char)index->data[flags + 1];
        // Version 4 stores only the end of a name, after a number whose last byte has its top bit clear.
        for (bool has_more = is_compressed; has_more && name < index->length; name++)
            has_more = index->data[name] & 0x80;
        size_t length = strlen(index->data + name);
        bool is_as_stated = is_compressed ? length <= stated : length == stated;
        if (!is_as_stated && stated < INDEX_MAX_STATED_LENGTH)
            return 0;
        memset(index->data + at, 0, INDEX_MODE_OFFSET);
        memset(index->data + at + INDEX_MODE_OFFSET + 4, 0, INDEX_STATUS_BYTES - INDEX_MODE_OFFSET - 4);
        at = is_compressed ? name + length + 1 : at + ((name + length - at + 8) & ~(size_t)7);
    }
    if (at + id_bytes > index->length)
        return 0;
    // An extension in lower case, as of a split index, changes what the entries mean.
    bool has_extension = at + id_bytes + 4 < index->length;
    if (has_extension && index->data[at] >= 'a')
        return 0;
    return at;
}

static bool digest_index(ObjectStore *store, const Entry *entry, size_t id_bytes, Hash *digest) {
    if (entry->kind != ENTRY_FILE)
        return false;
    AUTO_BUFFER Buffer index = {0};
    if (!objects_get(store, &entry->hash, INDEX_MAX_BYTES, &index, &(Error){0}))
        return false;
    *digest = hash_of(index.data, blank_statuses(&index, id_bytes));
    return !hash_is_empty(digest);
}

bool git_index_equal(ObjectStore *store, const char *path, const Entry *first, const Entry *second) {
    if (strcmp(path_name(path), "index") != 0 || !risk_inside_git(path))
        return false;
    // An index does not say which hash its repository uses, so each is tried.
    static const size_t id_sizes[] = {SHA1_BYTES, SHA256_BYTES};
    for (size_t i = 0; i < COUNT_OF(id_sizes); i++) {
        Hash one, other;
        if (!digest_index(store, first, id_sizes[i], &one))
            continue;
        if (digest_index(store, second, id_sizes[i], &other))
            return hash_equal(&one, &other);
    }
    return false;
}

// Whether a path inside .git lies in a folder of this name, be it the repository's or a submodule's.
static bool lies_in(const char *inside, const char *name) {
    AUTO_FREE char *nested = string_format("/%s/", name);
    bool is_nested = path_below(inside, "modules") || path_below(inside, "worktrees");
    return path_below(inside, name) || (is_nested && strstr(inside, nested));
}

// A file in which git only notes what it last did.
static bool is_note(const char *inside) {
    static const char *const notes[] = {"COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log"};
    for (size_t i = 0; i < COUNT_OF(notes) && !lies_in(inside, "refs"); i++)
        if (strcmp(path_name(inside), notes[i]) == 0)
            return true;
    return lies_in(inside, "logs");
}

bool git_file_may_differ(ObjectStore *store, const MergeStep *step, const Entry *from) {
    const char *inside = risk_inside_git(step->path);
    if (!inside)
        return false;
    return is_note(inside) || git_index_equal(store, step->path, from, &step->to) ||
           git_index_equal(store, step->path, &step->now, &step->to);
}

static bool names_commits(const char *inside) {
    const char *name = path_name(inside);
    return lies_in(inside, "refs") || lies_in(inside, "reftable") || strcmp(name, "HEAD") == 0 ||
           strcmp(name, "index") == 0 || strcmp(name, "packed-refs") == 0;
}

// A planted hook or setting is taken back whatever else is left.
static bool may_remove_risk(const MergeStep *step) {
    Risk risk = risk_classify(step->path, false);
    if (risk == RISK_NONE)
        return false;
    if (risk == RISK_GIT_HOOK || step->to.kind)
        return true;
    return risk == RISK_GIT_LOCATION && !entry_is_folder(&step->now);
}

static bool would_break_repository(const MergeStep *step, const MergeStep *repository) {
    const char *inside = risk_inside_git(step->path);
    bool is_object = lies_in(inside, "objects");
    if (repository->has_diverged) {
        bool only_adds = !step->now.kind && (is_object || lies_in(inside, "refs") || lies_in(inside, "logs"));
        return !only_adds;
    }
    bool deletes_object = is_object && !step->to.kind;
    return repository->has_moved_on && deletes_object;
}

void git_keep_repositories_whole(Merge *merge) {
    for (const MergeStep *step = merge->steps; step < merge->steps + merge->count; step++)
        if (step->repository && step->verdict == VERDICT_CONFLICT && names_commits(risk_inside_git(step->path)))
            merge->steps[step->repository].has_diverged = true;
    for (MergeStep *step = merge->steps; step < merge->steps + merge->count; step++) {
        if (!step->repository || step->verdict != VERDICT_DO || entry_is_folder(&step->to))
            continue;
        if (may_remove_risk(step))
            continue;
        if (would_break_repository(step, &merge->steps[step->repository]))
            step->verdict = VERDICT_NONE;
    }
}
