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
        size_t flags = at + INDEX_STATUS_BYTES + id_bytes, name = flags + 2;
        if (name + 2 >= index->length)
            return 0;
        name += index->data[flags] & INDEX_EXTENDED_FLAG ? 2 : 0;
        size_t stated = (index->data[flags] & 0xf) << 8 | (unsigned char)index->data[flags + 1];
        while (is_compressed && name < index->length && index->data[name++] & 0x80)
            continue;
        size_t length = strlen(index->data + name);
        if (is_compressed ? length > stated && stated < 0xfff : length != stated && stated < 0xfff)
            return 0;
        memset(index->data + at, 0, INDEX_MODE_OFFSET);
        memset(index->data + at + INDEX_MODE_OFFSET + 4, 0, INDEX_STATUS_BYTES - INDEX_MODE_OFFSET - 4);
        at = is_compressed ? name + length + 1 : at + ((name + length - at + 8) & ~(size_t)7);
    }
    // An extension in lower case, as of a split index, changes what the entries mean.
    bool has_extension = at + id_bytes + 4 < index->length;
    return at + id_bytes > index->length || (has_extension && index->data[at] >= 'a') ? 0 : at;
}

static bool digest_index(ObjectStore *store, const Entry *entry, size_t id_bytes, Hash *digest) {
    AUTO_BUFFER Buffer index = {0};
    if (entry->kind != ENTRY_FILE || !objects_get(store, &entry->hash, INDEX_MAX_BYTES, &index, &(Error){0}))
        return false;
    *digest = hash_of(index.data, blank_statuses(&index, id_bytes));
    return !hash_is_empty(digest);
}

bool repository_same_index(ObjectStore *store, const char *path, const Entry *first, const Entry *second) {
    if (strcmp(path_name(path), "index") != 0 || !risk_inside_git(path))
        return false;
    for (size_t id_bytes = SHA1_BYTES; id_bytes <= SHA256_BYTES; id_bytes += SHA256_BYTES - SHA1_BYTES) {
        Hash one, other;
        if (digest_index(store, first, id_bytes, &one) && digest_index(store, second, id_bytes, &other))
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

static bool is_note(const char *inside) {
    static const char *const notes[] = {"COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "gc.log"};
    for (size_t i = 0; i < COUNT_OF(notes) && !lies_in(inside, "refs"); i++)
        if (strcmp(path_name(inside), notes[i]) == 0)
            return true;
    return lies_in(inside, "logs");
}

bool repository_may_differ(ObjectStore *store, const MergeStep *step, const Entry *from) {
    const char *inside = risk_inside_git(step->path);
    return inside && (is_note(inside) || repository_same_index(store, step->path, from, &step->to) ||
                      repository_same_index(store, step->path, &step->now, &step->to));
}

static bool names_commits(const char *inside) {
    const char *name = path_name(inside);
    return lies_in(inside, "refs") || lies_in(inside, "reftable") || strcmp(name, "HEAD") == 0 ||
           strcmp(name, "index") == 0 || strcmp(name, "packed-refs") == 0;
}

void repository_keep_whole(Merge *plan) {
    for (const MergeStep *step = plan->steps; step < plan->steps + plan->count; step++)
        if (step->repository && step->verdict == VERDICT_CONFLICT && names_commits(risk_inside_git(step->path)))
            plan->steps[step->repository].has_diverged = true;
    for (MergeStep *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (!step->repository || step->verdict != VERDICT_DO || entry_is_folder(&step->to))
            continue;
        const MergeStep *repository = &plan->steps[step->repository];
        const char *inside = risk_inside_git(step->path);
        bool is_object = lies_in(inside, "objects");
        bool only_adds = !step->now.kind && (is_object || lies_in(inside, "refs") || lies_in(inside, "logs"));
        // A planted hook or setting is taken back whatever else is left.
        Risk risk = risk_classify(step->path, false);
        if (risk == RISK_GIT_HOOK || (risk && step->to.kind) ||
            (risk == RISK_GIT_LOCATION && !entry_is_folder(&step->now)))
            continue;
        if (repository->has_diverged ? !only_adds : repository->has_moved_on && is_object && !step->to.kind)
            step->verdict = VERDICT_NONE;
    }
}
