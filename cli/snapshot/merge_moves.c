// What no snapshot holds cannot be written back, and must not be deleted. If it was only moved, an undo finds it by its
// inode and moves it back. A rebuildable folder that has to go is set aside in one piece.
#include <stdlib.h>

#include "cli/fs/native.h"
#include "cli/snapshot/merger.h"
#include "lib/base/path.h"

// A search through two snapshots for what `to` names and does not hold.
typedef struct {
    ObjectStore *store;
    const char *project; // its path; may be NULL
    Moves *moves;
    bool is_rebuildable[2][TREE_MAX_DEPTH + 2]; // for each of the two, the folder at each depth
} Search;

static bool is_unkept(const Entry *entry) {
    return (entry->omitted || entry->flags & ENTRY_REBUILDABLE) && !(entry->flags & ENTRY_MOUNTED);
}

static bool has_same_inode(const Entry *first, const Entry *second) {
    return first->kind && first->kind == second->kind && first->inode == second->inode;
}

// Whether two entries are of one file or folder. A new file is often given the inode of one just deleted, so the time
// of modification, which a rename keeps, must agree too: that of a folder itself, or of something in it.
static bool is_same_object(ObjectStore *store, const Entry *first, const Entry *second) {
    if (!has_same_inode(first, second))
        return false;
    if (!entry_is_folder(first))
        return first->modified == second->modified && first->size == second->size;
    if (first->modified == second->modified)
        return true;
    AUTO_LISTING Listing one = {0}, other = {0};
    if (!listing_load(store, &first->hash, &one, &(Error){0}))
        return false;
    if (!listing_load(store, &second->hash, &other, &(Error){0}))
        return false;
    for (size_t i = 0; i < one.count; i++)
        if (is_same_object(store, &one.items[i].entry, listing_find(&other, one.items[i].name)))
            return true;
    return false;
}

// A mount cannot be renamed, nor can another user's folder be given a new parent. They move only with their own parent.
static bool holds_immovable(ObjectStore *store, const Entry *folder) {
    AUTO_LISTING Listing listing = {0};
    if (!entry_is_folder(folder) || !listing_load(store, &folder->hash, &listing, &(Error){0}))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        const Entry *entry = &listing.items[i].entry;
        if (entry->flags & ENTRY_MOUNTED || (entry_is_folder(entry) && entry->omitted == OMITTED_UNREADABLE))
            return true;
    }
    return false;
}

// Whether two folders hold the same, apart from what is in their mounts.
static bool holds_the_same(ObjectStore *store, const Entry *first, const Entry *second) {
    AUTO_LISTING Listing one = {0}, other = {0};
    if (!listing_load(store, &first->hash, &one, &(Error){0}))
        return false;
    if (!listing_load(store, &second->hash, &other, &(Error){0}) || one.count != other.count)
        return false;
    for (size_t i = 0; i < one.count; i++) {
        const Entry *entry = &one.items[i].entry, *twin = listing_find(&other, one.items[i].name);
        if (!entry_same(entry, twin))
            return false;
        if (entry_is_folder(entry) && !(entry->flags & ENTRY_MOUNTED) && !holds_the_same(store, entry, twin))
            return false;
    }
    return true;
}

// Nothing below a move is merged. So a folder whose files the snapshot holds is moved back only if they are unchanged.
static bool can_stand_for(ObjectStore *store, const Entry *now, const Entry *to) {
    if (!is_same_object(store, to, now))
        return false;
    return is_unkept(to) || (entry_same(to, now) && holds_the_same(store, to, now));
}

// Whether the large file at `path` is the one that `to` names, written to since. A new file that was only given the
// same inode was born after the snapshot.
static bool is_same_file_edited(const Search *search, const char *path, const Entry *now, const Entry *to) {
    if (!search->project || to->omitted != OMITTED_LARGE || now->omitted != OMITTED_LARGE || now->links != to->links)
        return false;
    AUTO_FREE char *full = path_join(search->project, path);
    struct stat status;
    if (lstat(full, &status) != 0 || status.st_ino != to->inode)
        return false;
    if (native_has_unique_inodes(full))
        return true;
    int64_t born = native_born(full, &status);
    return born != 0 && born <= to->changed;
}

// The two entries are of `to` and of another snapshot. Returns whether the path lies within a rebuildable folder in
// snapshot `side`.
static bool note_depth(Search *search, size_t depth, const Entry *entries, size_t side) {
    search->is_rebuildable[side][depth] = entries[side].flags & ENTRY_REBUILDABLE;
    return depth > 0 && search->is_rebuildable[side][depth - 1];
}

static Visit enter_if_different(const Entry *folder, const Entry *other) {
    return entry_is_folder(folder) && !hash_equal(&folder->hash, &other->hash) ? VISIT_ENTER : VISIT_SKIP;
}

// Through `to` and `from`: what the changes took from its place.
static Visit note_missing(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Search *search = context;
    Moves *moves = search->moves;
    const Entry *to = &entries[0], *from = &entries[1];
    bool is_inner = note_depth(search, depth, entries, 0);
    bool is_gone = depth > 0 && !(to->flags & ENTRY_MOUNTED) && !is_same_object(search->store, to, from);
    if (is_gone && (is_unkept(to) || holds_immovable(search->store, to))) {
        // The array doubles whenever the count is a power of two.
        if ((moves->count & (moves->count - 1)) == 0)
            moves->items = memory_resize(moves->items, 2 * moves->count + 1, sizeof *moves->items);
        moves->items[moves->count++] = (Move){.target = string_copy(path), .entry = *to, .is_inner = is_inner};
    }
    return enter_if_different(to, from);
}

static int compare_inodes(const void *left, const void *right) {
    uint64_t first = ((const Move *)left)->entry.inode, second = ((const Move *)right)->entry.inode;
    return (first > second) - (first < second);
}

// Of several names for one inode, only one is found. The others are reported as not restored.
static Move *find_by_inode(const Moves *moves, const Entry *entry) {
    Move wanted = {.entry = *entry};
    return bsearch(&wanted, moves->items, moves->count, sizeof wanted, compare_inodes);
}

// Through `to` and `now`: where those things are.
static Visit note_found(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Search *search = context;
    const Entry *to = &entries[0], *now = &entries[1];
    bool is_inner = note_depth(search, depth, entries, 1);
    // A rename cannot cross a mount that was not there.
    if (now->flags & ENTRY_MOUNTED && !has_same_inode(to, now))
        return VISIT_SKIP;
    Move *move = find_by_inode(search->moves, now);
    // Package managers move things about in their own folders, and taking back some of that would mend nothing.
    bool is_candidate = move && !move->source && !(move->is_inner && is_inner);
    if (!is_candidate || is_same_object(search->store, to, now))
        return enter_if_different(now, to);
    if (!can_stand_for(search->store, now, &move->entry)) {
        if (has_same_inode(to, now) || !is_same_file_edited(search, path, now, &move->entry))
            return enter_if_different(now, to);
    }
    move->source = string_copy(path);
    return VISIT_SKIP;
}

static int compare_targets(const void *left, const void *right) {
    return strcmp(((const Move *)left)->target, ((const Move *)right)->target);
}

static int compare_sources(const void *left, const void *right) {
    return strcmp((*(Move *const *)left)->source, (*(Move *const *)right)->source);
}

static void keep_those_found(Moves *moves) {
    size_t kept = 0;
    for (size_t i = 0; i < moves->count; i++) {
        if (moves->items[i].source)
            moves->items[kept++] = moves->items[i];
        else
            free(moves->items[i].target);
    }
    moves->count = kept;
    qsort(moves->items, kept, sizeof *moves->items, compare_targets);
    moves->by_source = memory_allocate(kept + 1, sizeof(Move *));
    for (size_t i = 0; i < kept; i++)
        moves->by_source[i] = &moves->items[i];
    qsort(moves->by_source, kept, sizeof(Move *), compare_sources);
}

bool moves_find(Merger *merger, Error *error) {
    const MergeRequest *request = merger->request;
    // All that a session moved in its view has been stored.
    if (request->is_apply)
        return true;
    Moves *moves = &merger->moves;
    Search search = {.store = merger->store, .project = request->setting.project, .moves = moves};
    if (!snapshot_visit(merger->store, (Snapshot[]){request->to, request->from}, 2, note_missing, &search, error))
        return false;
    if (moves->count == 0)
        return true;
    qsort(moves->items, moves->count, sizeof *moves->items, compare_inodes);
    if (!snapshot_visit(merger->store, (Snapshot[]){request->to, request->now}, 2, note_found, &search, error))
        return false;
    keep_those_found(moves);
    return true;
}

static Move *find_by_target(const Moves *moves, const char *path) {
    if (moves->count == 0)
        return NULL;
    Move wanted = {.target = (char *)path};
    return bsearch(&wanted, moves->items, moves->count, sizeof wanted, compare_targets);
}

// The first move whose source is `path` or sorts after it, or NULL.
static Move *first_source_from(const Moves *moves, const char *path) {
    size_t low = 0, high = moves->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(moves->by_source[middle]->source, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < moves->count ? moves->by_source[low] : NULL;
}

static Move *find_by_source(const Moves *moves, const char *path) {
    Move *move = first_source_from(moves, path);
    return move && strcmp(move->source, path) == 0 ? move : NULL;
}

bool moves_touch(const Moves *moves, const char *path) {
    if (moves->count == 0)
        return false;
    if (find_by_target(moves, path) || find_by_source(moves, path))
        return true;
    AUTO_FREE char *folder = string_format("%s/", path);
    const Move *next = first_source_from(moves, folder);
    return next && path_below(next->source, path);
}

// What stands against taking a folder away whole.
typedef struct {
    bool is_touched, holds_mount;
    const char *writer;
} Findings;

// Compares all that lies at and below a path in `from` and in `now`.
static bool examine(Merger *merger, const MergeStep *step, Findings *findings, Error *error) {
    findings->holds_mount |= step->now.flags & ENTRY_MOUNTED;
    findings->is_touched |= step->now.kind && !merger_is_untouched(merger, step);
    if (!findings->writer && step->now.kind == ENTRY_FILE && writers_may_have(&merger->writers, step->now.inode))
        findings->writer = merger_find_writer(merger, step);
    if (!entry_is_folder(&step->now))
        return true;
    AUTO_LISTING Listing from = {0}, now = {0};
    if (entry_is_folder(&step->from) && !listing_load(merger->store, &step->from.hash, &from, error))
        return false;
    if (!listing_load(merger->store, &step->now.hash, &now, error))
        return false;
    for (const Item *item = now.items; item < now.items + now.count; item++) {
        AUTO_FREE char *path = path_join(step->path, item->name);
        MergeStep below = {.path = path, .from = *listing_find(&from, item->name), .now = item->entry};
        if (!examine(merger, &below, findings, error))
            return false;
    }
    return true;
}

static bool judge_aside(Merger *merger, MergeStep *step, bool is_needed, Error *error) {
    Findings findings = {0};
    if (!examine(merger, step, &findings, error))
        return false;
    // The store can give back a file that it holds.
    step->sets_aside = step->now.omitted || entry_is_folder(&step->now);
    if (findings.holds_mount)
        step_set_verdict(step, is_needed ? VERDICT_CONFLICT : VERDICT_SPARED, "it holds a mount");
    else if (findings.writer && !merger->request->force)
        step_set_verdict(step, VERDICT_CONFLICT, findings.writer);
    else if (findings.is_touched && !merger->request->force)
        step_set_verdict(step, is_needed ? VERDICT_CONFLICT : VERDICT_KEPT, step_describe_conflict(step));
    else
        step_set_verdict(step, VERDICT_DO, NULL);
    return true;
}

// What `to` has at the source of a move is made once the move has left room, unless no snapshot holds it.
static void judge_source(Merger *merger, Level *level, MergeStep *step, bool is_also_target) {
    step_set_verdict(step, VERDICT_DO, NULL);
    if (is_also_target)
        return;
    // If it came here later, what it replaced is not for this undo to bring back.
    if (!has_same_inode(&step->from, &step->now))
        step->to = (Entry){0};
    if (is_unkept(&step->to)) {
        step->lost = step->to.omitted ? step->to.omitted : OMITTED_REBUILDABLE;
        step->to = (Entry){0};
    }
    level->is_refilled = entry_is_folder(&step->to);
}

static bool is_rebuildable_that_goes(const MergeStep *step) {
    return step->now.flags & ENTRY_REBUILDABLE && entry_is_folder(&step->from) && !entry_is_folder(&step->to) &&
           !step->to.omitted;
}

// Whether an earlier undo or apply, or one that was cut short, has set aside what `to` names.
static bool lies_aside(const Merger *merger, const MergeStep *step) {
    const MergeRequest *request = merger->request;
    if (request->is_apply || !request->aside || !is_unkept(&step->to))
        return false;
    if (is_same_object(merger->store, &step->to, &step->from) || is_same_object(merger->store, &step->to, &step->now))
        return false;
    return aside_holds(request->aside, step->path, step->to.inode);
}

bool moves_judge(Merger *merger, Level *level, Error *error) {
    MergeStep *step = &merger->merge->steps[level->step];
    Move *arriving = find_by_target(&merger->moves, step->path);
    Move *leaving = find_by_source(&merger->moves, step->path);
    // It goes along with a folder above it, or is there already under a second name.
    if (arriving && (level->is_taken_whole || is_same_object(merger->store, &step->to, &step->now)))
        arriving = NULL;
    step->comes_back = !arriving && !level->is_taken_whole && lies_aside(merger, step);
    if (!arriving && !leaving && !step->comes_back)
        return true;
    step->is_judged = true;
    step->is_requested = merger_match(merger, step->path);
    merge_tie(merger->merge, level->step, level->step);
    level->is_taken_whole = true;
    level->is_refilled = false;
    if (arriving)
        arriving->target_step = level->step;
    if (leaving) {
        leaving->source_step = level->step;
        judge_source(merger, level, step, arriving || step->comes_back);
        return true;
    }
    if (step->now.kind)
        return judge_aside(merger, step, true, error);
    step_set_verdict(step, VERDICT_DO, NULL);
    return true;
}

bool moves_judge_rebuildable(Merger *merger, Level *level, Error *error) {
    MergeStep *step = &merger->merge->steps[level->step];
    if (merger_is_beyond_undo(merger, step) || !is_rebuildable_that_goes(step) || !merger_match(merger, step->path))
        return true;
    level->is_taken_whole = true;
    step->is_judged = true;
    step->is_requested = true;
    if (!judge_aside(merger, step, step->to.kind != ENTRY_ABSENT, error))
        return false;
    // What takes its place may have a reason of its own to stay out.
    if (step->verdict == VERDICT_DO)
        merger_decide(merger, step, NULL);
    return true;
}

// What is moved comes back as it is now, which may not be as it was.
static bool examine_moved(Merger *merger, MergeStep *target, const MergeStep *source, Error *error) {
    if (!entry_is_folder(&source->now)) {
        if (is_same_object(merger->store, &target->to, &source->now))
            return true;
        target->lost = OMITTED_LARGE;
        // It would not fit the journal that the snapshot has, so not even --force moves it.
        if (target->database || source->database)
            step_set_verdict(target, VERDICT_CONFLICT, "moved and changed, and too large to have been kept");
        return true;
    }
    Findings findings = {0};
    MergeStep compared = {.path = source->path, .from = target->to, .now = source->now};
    if (!examine(merger, &compared, &findings, error))
        return false;
    if (findings.is_touched && is_unkept(&target->to))
        target->lost = OMITTED_REBUILDABLE;
    if (findings.writer && !merger->request->force)
        step_set_verdict(target, VERDICT_CONFLICT, findings.writer);
    return true;
}

bool moves_join(Merger *merger, Error *error) {
    Merge *merge = merger->merge;
    for (size_t i = 0; i < merger->moves.count; i++) {
        const Move *move = &merger->moves.items[i];
        if (move->source_step && move->target_step) {
            merge->steps[move->target_step].source = move->source_step;
            merge->steps[move->source_step].target = move->target_step;
            merge_tie(merge, move->source_step, move->target_step);
            if (!examine_moved(merger, &merge->steps[move->target_step], &merge->steps[move->source_step], error))
                return false;
            continue;
        }
        // One end lies where the merge does not go. The other must not be done alone.
        size_t end = move->source_step ? move->source_step : move->target_step;
        if (!end)
            continue;
        step_set_verdict(&merge->steps[end], move->source_step ? VERDICT_SPARED : VERDICT_CONFLICT,
                         "moved, and cannot be moved back");
    }
    return true;
}

void moves_free(Moves *moves) {
    for (size_t i = 0; i < moves->count; i++) {
        free(moves->items[i].target);
        free(moves->items[i].source);
    }
    free(moves->items);
    free(moves->by_source);
    *moves = (Moves){0};
}
