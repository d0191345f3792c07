#include "cli/snapshot/review.h"

#include <stdlib.h>

#include "lib/base/path.h"

static bool is_wanted(const StringList *paths, const char *path) {
    if (!paths || paths->count == 0)
        return true;
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i], ".") == 0 || path_below(path, paths->items[i]))
            return true;
    return false;
}

static bool is_flagged(const Change *change, Risk risk) {
    for (RiskRank rank = 0; rank < RANK_COUNT; rank++) {
        AUTO_FREE char *words = risk_rank_describe(change, risk, rank);
        if (words)
            return true;
    }
    return false;
}

typedef struct {
    Review *review;
    RiskJudge *judge;
    const StringList *paths;
    bool unfolds;
    char *fold; // the folded folder that the visit is in
    size_t fold_depth, fold_count;
} Reviewer;

static void end_fold(Reviewer *reviewer) {
    if (reviewer->fold_count)
        list_adopt(&reviewer->review->folded, string_format("%s/: %zu %s changed", reviewer->fold, reviewer->fold_count,
                                                            reviewer->fold_count == 1 ? "file" : "files"));
    free(TAKE(reviewer->fold));
    reviewer->fold_count = 0;
}

static void take_change(Reviewer *reviewer, Change change) {
    Review *review = reviewer->review;
    Risk risk = risk_of_change(reviewer->judge, change.path, &change.before, &change.after);
    bool has_flag = is_flagged(&change, risk);
    // A folder that came or went is listed only if it is empty. Otherwise its files show it.
    if (!has_flag && change.before.kind != change.after.kind) {
        if (entry_is_folder(&change.before) && !hash_is_empty(&change.before.hash))
            change.before = (Entry){0};
        if (entry_is_folder(&change.after) && !hash_is_empty(&change.after.hash))
            change.after = (Entry){0};
    }
    if (!change.before.kind && !change.after.kind)
        return;
    if (reviewer->fold && !has_flag) {
        reviewer->fold_count += !entry_is_folder(change.after.kind ? &change.after : &change.before);
        return;
    }
    changes_add(&review->changes, change.path, &change.before, &change.after);
    buffer_append(&review->risks, &(char){(char)risk}, 1);
    if (!change.before.kind)
        review->added++;
    else if (!change.after.kind)
        review->deleted++;
    else
        review->modified++;
}

static Visit visit_path(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Reviewer *reviewer = context;
    if (reviewer->fold && depth <= reviewer->fold_depth)
        end_fold(reviewer);
    // Overlayfs shows the folder beneath a mount. Deleting that says nothing of what is mounted, and is never applied.
    if (reviewer->review->is_overlay && entries[0].flags & ENTRY_MOUNTED && !entries[1].kind)
        return VISIT_SKIP;
    if (!entry_same(&entries[0], &entries[1]) && is_wanted(reviewer->paths, path))
        take_change(reviewer, (Change){(char *)path, entries[0], entries[1]});
    if (!changes_lie_below(&entries[0], &entries[1]))
        return VISIT_SKIP;
    bool is_rebuildable = (entries[0].kind ? entries[0].flags : entries[1].flags) & ENTRY_REBUILDABLE;
    if (!reviewer->unfolds && !reviewer->fold && (is_rebuildable || risk_inside_git(path))) {
        reviewer->fold = string_copy(path);
        reviewer->fold_depth = depth;
    }
    return VISIT_ENTER;
}

// For an addition or a deletion, the entry that is there.
static const Entry *lone_side(const Change *change) {
    return change->before.kind ? &change->before : &change->after;
}

static int compare_contents(const Change *first, const Change *second) {
    int order = memcmp(&lone_side(first)->hash, &lone_side(second)->hash, sizeof(Hash));
    return order ? order : lone_side(first)->mode - lone_side(second)->mode;
}

static int compare_halves(const void *left, const void *right) {
    const Change *first = *(const Change *const *)left, *second = *(const Change *const *)right;
    int order = compare_contents(first, second);
    return order ? order : (first > second) - (first < second);
}

// Sorts the deleted files and the added ones by contents and mode, and pairs those that agree.
static void find_renames(Review *review) {
    const Change *changes = review->changes.items;
    size_t count = review->changes.count, deleted_count = 0, added_count = 0;
    review->partners = memory_allocate(count + 1, sizeof *review->partners);
    AUTO_FREE const Change **deleted = memory_allocate(count + 1, sizeof *deleted);
    AUTO_FREE const Change **added = memory_allocate(count + 1, sizeof *added);
    for (size_t i = 0; i < count; i++) {
        const Entry *side = lone_side(&changes[i]);
        if (side->kind != ENTRY_FILE || hash_is_empty(&side->hash))
            continue;
        if (!changes[i].after.kind)
            deleted[deleted_count++] = &changes[i];
        else if (!changes[i].before.kind)
            added[added_count++] = &changes[i];
    }
    qsort(deleted, deleted_count, sizeof *deleted, compare_halves);
    qsort(added, added_count, sizeof *added, compare_halves);
    for (size_t from = 0, to = 0; from < deleted_count && to < added_count;) {
        int order = compare_contents(deleted[from], added[to]);
        if (order == 0) {
            review->partners[deleted[from] - changes] = added[to];
            review->partners[added[to] - changes] = deleted[from];
        }
        from += order <= 0;
        to += order >= 0;
    }
}

bool review_get(const Review *review, size_t index, Change *change, const char **source) {
    *change = review->changes.items[index];
    *source = review->partners[index] ? review->partners[index]->path : NULL;
    return !*source || change->after.kind;
}

bool review_make(ObjectStore *store, const Snapshot *before, const Snapshot *after, const StringList *paths,
                 bool unfolds, Review *review, Error *error) {
    review->store = store;
    AUTO_RISK_JUDGE RiskJudge judge = {0};
    risk_judge_snapshots(&judge, &review->setting, store, before, after, before);
    Reviewer reviewer = {.review = review, .judge = &judge, .paths = paths, .unfolds = unfolds};
    bool made = snapshot_visit(store, (Snapshot[]){*before, *after}, 2, visit_path, &reviewer, error);
    end_fold(&reviewer);
    find_renames(review);
    return made;
}

static bool read_side(ObjectStore *store, const Entry *entry, DiffText *lines, const char **remark, Error *error) {
    if (entry->omitted) {
        *remark = omission_describe(entry->omitted);
        return true;
    }
    if (entry_is_folder(entry))
        return true;
    if (!objects_get(store, &entry->hash, REVIEW_MAX_TEXT_BYTES, &lines->bytes, error)) {
        if (error->code != EFBIG)
            return false;
        *remark = "too large to compare";
        return true;
    }
    if (memchr(buffer_text(&lines->bytes), '\0', lines->bytes.length))
        *remark = "binary";
    return true;
}

bool review_read(const Review *review, const Change *change, DiffText *before, DiffText *after, const char **remark,
                 Error *error) {
    *remark = NULL;
    if (!read_side(review->store, &change->before, before, remark, error))
        return error_wrap(error, "%s", change->path);
    if (!read_side(review->store, &change->after, after, remark, error))
        return error_wrap(error, "%s", change->path);
    if (!*remark)
        linediff_compare(before, after);
    return true;
}

static json_t *mode_to_json(const Entry *entry) {
    return entry->kind ? json_sprintf("%04o", entry->mode) : json_null();
}

char *review_flag(const Review *review, size_t index, RiskRank rank) {
    return risk_rank_describe(&review->changes.items[index], (Risk)review->risks.data[index], rank);
}

static json_t *change_to_json(const Review *review, size_t index) {
    const Change *change = &review->changes.items[index];
    static const char *const kinds[] = {NULL, "file", "link", "folder", "special"};
    json_t *flags = json_array();
    for (RiskRank rank = 0; rank < RANK_COUNT; rank++) {
        AUTO_FREE char *words = review_flag(review, index, rank);
        if (words)
            json_array_append_new(flags, json_string(words));
    }
    return json_pack("{so ss ss so so so}", "path", json_from_text(change->path), "change", change_word(change), "type",
                     kinds[change->after.kind ? change->after.kind : change->before.kind], "old_mode",
                     mode_to_json(&change->before), "new_mode", mode_to_json(&change->after), "flags", flags);
}

// A row at a time, since jansson would take over a kilobyte for each.
void review_print_json(const Review *review) {
    putchar('[');
    for (size_t i = 0; i < review->changes.count; i++) {
        AUTO_JSON *row = change_to_json(review, i);
        fputs(i ? ",\n  " : "\n  ", stdout);
        json_dumpf(row, stdout, JSON_ENSURE_ASCII);
    }
    puts(review->changes.count ? "\n]" : "]");
}

void review_free(Review *review) {
    changes_free(&review->changes);
    buffer_free(&review->risks);
    list_free(&review->folded);
    free(review->partners);
}
