#include "cli/snapshot/merge.h"

#include <stdlib.h>
#include <strings.h>

#include "cli/fs/copy.h"
#include "cli/snapshot/merger.h"
#include "cli/snapshot/repos.h"
#include "cli/snapshot/strict.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

bool merge_is_final(const MergeStep *step) {
    Omission omission = step->now.omitted;
    return omission && omission != OMITTED_REBUILDABLE && omission != OMITTED_SPECIAL && !step->target;
}

void step_set_verdict(MergeStep *step, Verdict verdict, const char *reason) {
    step->verdict = verdict;
    step->reason = reason;
}

bool merger_match(const Merger *merger, const char *path) {
    const StringList *paths = merger->request->paths;
    bool is_requested = paths->count == 0;
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], ".") == 0 || path_below(path, paths->items[i])) {
            merger->matched[i] = true;
            is_requested = true;
        }
    }
    return is_requested;
}

bool merger_is_done(const Merger *merger, const MergeStep *step) {
    const Entry *to = &step->to, *now = &step->now;
    if (entry_same(to, now))
        return true;
    if (to->kind != ENTRY_FILE || now->kind != ENTRY_FILE)
        return false;
    if (to->mode != now->mode || to->size != now->size)
        return false;
    // A file that was moved away and is back has a new time of change.
    if (to->omitted)
        return to->inode != step->from.inode && to->inode == now->inode && to->modified == now->modified;
    if (!now->omitted)
        return false;
    // The snapshot left this file's contents out, so only reading it can tell.
    AUTO_CLOSE int fd = copy_open_below(merger->request->project, step->path);
    if (fd < 0)
        return false;
    uint64_t size = now->size;
    Hash hash;
    if (!objects_put_file(merger->store, NULL, fd, &size, &hash, &(Error){0}))
        return false;
    return hash_equal(&hash, &to->hash);
}

static bool looks_alike(const Entry *first, const Entry *second) {
    if (first->kind != second->kind || first->mode != second->mode)
        return false;
    return first->size == second->size && first->modified == second->modified;
}

// A file whose contents were left out is known by its status, but a clone's files have inodes of their own.
static bool looks_like_clone_of(const Entry *clone, const Entry *original) {
    return (clone->omitted || original->omitted) && clone->inode != original->inode && looks_alike(clone, original);
}

bool merger_is_untouched(const Merger *merger, const MergeStep *step) {
    const Entry *from = &step->from, *to = &step->to, *now = &step->now;
    // A socket of the same name and mode may be that of a server which was started since.
    if (from->kind == ENTRY_SPECIAL && now->kind == ENTRY_SPECIAL)
        return from->inode == now->inode && from->modified == now->modified;
    // A file that was set aside and is back has a new time of change. Trusting the rest loses nothing, as it can only
    // be set aside again.
    if (from->omitted && now->omitted && from->inode == now->inode && looks_alike(from, now))
        return true;
    if (entry_same(from, now))
        return true;
    // A folder's own mode matters only if it stays, and its owner's bits are raised while work goes on in it.
    if (entry_is_folder(from) && entry_is_folder(now))
        return !entry_is_folder(to) || (from->mode | S_IRWXU) == (now->mode | S_IRWXU);
    // An earlier attempt may have stopped half way between a file and a folder: with neither there, or with a new
    // folder that has yet to get its mode.
    if (merger->request->is_resumed && entry_is_folder(from) != entry_is_folder(to)) {
        if (!now->kind || (entry_is_folder(now) && entry_is_folder(to)))
            return true;
    }
    // Or between moving aside what no snapshot holds, or making room for it, and the rename that follows.
    if (merger->request->is_resumed && !now->kind && (from->omitted || to->omitted))
        return true;
    if (!merger->request->is_apply)
        return false;
    // The files of a clone have lost their set-ID bits.
    Entry cloned = *now;
    if (cloned.kind == ENTRY_FILE)
        cloned.mode &= ~(S_ISUID | S_ISGID);
    return entry_same(from, &cloned) || looks_like_clone_of(from, &cloned);
}

const char *step_describe_conflict(const MergeStep *step) {
    if (!step->now.kind)
        return "deleted since";
    return step->from.kind ? "changed since" : "created since";
}

const char *merger_find_writer(Merger *merger, const MergeStep *step) {
    if (step->now.kind != ENTRY_FILE)
        return NULL;
    char *writer = writers_describe(&merger->writers, merger->request->project, step->path);
    return writer ? merge_keep_text(merger->merge, writer) : NULL;
}

// What no snapshot has may be the only copy of a large file that the session moved. An apply may replace such a file,
// since it asks first, but never a folder that could not be listed.
static bool needs_force(const MergeRequest *request, const MergeStep *step) {
    // What only a full disk kept out of the snapshot is an ordinary file, and moving it aside loses nothing.
    if (step->now.flags & ENTRY_NO_ROOM)
        return false;
    return merge_is_final(step) && (!request->is_apply || entry_is_folder(&step->now));
}

// Half of a node_modules is worse than either whole. An undo or apply, unlike a session, keeps all that it replaces.
bool merger_is_beyond_undo(const Merger *merger, const MergeStep *step) {
    if (merger->request->is_apply || merger->request->undoes_merge)
        return false;
    return merger->merge->steps[step->rebuildable].to.flags & ENTRY_REBUILDABLE;
}

void merger_decide(const Merger *merger, MergeStep *step, const char *conflict) {
    const MergeRequest *request = merger->request;
    const Entry *to = &step->to, *now = &step->now;
    Risk risk = RISK_NONE;
    if (request->is_apply && !request->takes_flagged && !strict_is_vetted(request->vetted, step->path))
        risk = risk_of_change(merger->judge, step->path, &step->from, to);
    step->sets_aside |= now->omitted != OMITTED_NOT;
    if (merger_is_beyond_undo(merger, step))
        step_set_verdict(step, VERDICT_LOST, omission_describe(OMITTED_REBUILDABLE));
    else if (to->omitted)
        step_set_verdict(step, VERDICT_LOST, omission_describe(to->omitted));
    else if (risk)
        step_set_verdict(step, VERDICT_HELD, risk_describe(risk));
    // No view leads to the program at the other end of a socket or a pipe.
    else if (request->is_apply && now->kind == ENTRY_SPECIAL && !to->kind)
        step_set_verdict(step, VERDICT_SPARED, omission_describe(OMITTED_SPECIAL));
    else if (conflict && !request->force)
        step_set_verdict(step, VERDICT_CONFLICT, conflict);
    else if (needs_force(request, step) && !request->force)
        step_set_verdict(step, to->kind ? VERDICT_CONFLICT : VERDICT_KEPT, "no snapshot has what is there now");
    else
        step_set_verdict(step, VERDICT_DO, NULL);
}

// Leaves the step VERDICT_NONE if there is nothing to do.
static void judge(const Merger *merger, MergeStep *step) {
    const Entry *from = &step->from, *to = &step->to, *now = &step->now;
    if (entry_same(from, to))
        return;
    if (!merger_match(merger, step->path))
        return;
    if (merger_is_done(merger, step))
        return;
    bool is_touched = !merger_is_untouched(merger, step);
    // Both sides made a folder here, so only what they put in it can be in conflict.
    if (is_touched && entry_is_folder(to) && entry_is_folder(now) && !entry_is_folder(from))
        return;
    merger_decide(merger, step, is_touched ? step_describe_conflict(step) : NULL);
}

static void level_free(Level *level) {
    database_files_free(&level->files);
    free(level->numbers);
    *level = (Level){0};
}

// Moves the steps in memory, so no pointer to one outlives this.
static MergeStep *add_step(Merger *merger, const char *path, size_t depth, const Entry *entries) {
    Merge *merge = merger->merge;
    // The array doubles whenever the count is a power of two.
    if ((merge->count & (merge->count - 1)) == 0)
        merge->steps = memory_resize(merge->steps, 2 * merge->count + 1, sizeof *merge->steps);
    size_t index = merge->count++;
    Level *level = &merger->levels[depth];
    level_free(level);
    level->step = index;
    MergeStep *step = &merge->steps[index];
    *step = (MergeStep){.path = string_copy(path),
                        .from = entries[FROM],
                        .to = entries[TO],
                        .now = entries[NOW],
                        .end = index + 1,
                        .tie = index};
    if (depth == 0)
        return step;
    const Level *above = level - 1;
    level->is_taken_whole = above->is_taken_whole;
    level->is_refilled = above->is_refilled;
    level->database = above->database;
    step->parent = above->step;
    const MergeStep *parent = &merge->steps[step->parent];
    step->rebuildable = parent->rebuildable;
    if (!step->rebuildable && (entries[FROM].flags | entries[TO].flags) & ENTRY_REBUILDABLE)
        step->rebuildable = index;
    bool is_repository = strcasecmp(path_name(path), ".git") == 0;
    is_repository |= !parent->repository && repos_has(&merge->repos, path);
    step->repository = is_repository ? index : parent->repository;
    return step;
}

// The same, down to all that a folder holds.
static bool is_identical(const Entry *first, const Entry *second) {
    return entry_same(first, second) && (!entry_is_folder(first) || hash_equal(&first->hash, &second->hash));
}

static bool is_unlisted_folder(const Entry *entry) {
    return entry_is_folder(entry) && entry->omitted;
}

// Whether an earlier attempt was cut short while it wrote this file.
static bool is_stale_draft(const Merger *merger, const char *path, const Entry *entries) {
    if (entries[FROM].kind || entries[TO].kind || entry_is_folder(&entries[NOW]))
        return false;
    return strncmp(path_name(path), merger->request->draft, strlen(merger->request->draft)) == 0;
}

// Whether nothing at or below the path is to change, so that it needs no step. A folder that someone else has changed
// gets one even so, since a run that was cut short may have left a draft in it.
static bool is_left_as_it_is(const Entry *entries) {
    const Entry *from = &entries[FROM], *to = &entries[TO], *now = &entries[NOW];
    return is_identical(from, to) && (!entry_is_folder(now) || is_identical(from, now));
}

static bool judge_step(Merger *merger, Level *level, bool is_member, Error *error) {
    MergeStep *step = &merger->merge->steps[level->step];
    bool is_ignored = level->is_taken_whole && !level->is_refilled;
    if (!moves_judge(merger, level, error))
        return false;
    if (is_ignored)
        return true;
    if (!step->is_judged && !moves_judge_rebuildable(merger, level, error))
        return false;
    if (is_member)
        databases_add_member(merger, level - 1);
    else if (!step->is_judged)
        judge(merger, step);
    // An agent's file must never run as the caller.
    if (merger->request->is_apply && step->to.kind == ENTRY_FILE)
        step->to.mode &= ~(S_ISUID | S_ISGID);
    bool is_out_of_reach = is_unlisted_folder(&step->now) && !is_identical(&step->from, &step->to);
    if (is_out_of_reach && step->verdict == VERDICT_NONE && !entry_same(&step->to, &step->now))
        step_set_verdict(step, VERDICT_CONFLICT, omission_describe(step->now.omitted));
    return true;
}

static Visit take_step(Merger *merger, const char *path, size_t depth, const Entry *entries, bool is_member,
                       Error *error) {
    add_step(merger, path, depth, entries);
    Level *level = &merger->levels[depth];
    if (!judge_step(merger, level, is_member, error))
        return VISIT_FAILED;
    if (is_unlisted_folder(&entries[TO]) || (is_unlisted_folder(&entries[NOW]) && !level->is_refilled))
        return VISIT_SKIP;
    bool has_folder =
        entry_is_folder(&entries[FROM]) || entry_is_folder(&entries[TO]) || entry_is_folder(&entries[NOW]);
    if (has_folder && !level->is_taken_whole && !databases_enter(merger, level, entries, error))
        return VISIT_FAILED;
    return VISIT_ENTER;
}

static Visit visit_path(void *context, const char *path, size_t depth, const Entry *entries, Error *error) {
    Merger *merger = context;
    if (depth == 0)
        return take_step(merger, path, depth, entries, false, error);
    const Level *folder = &merger->levels[depth - 1];
    // What is here now leaves with a folder above, so `to` is made from nothing.
    if (folder->is_refilled)
        return entries[TO].kind ? take_step(merger, path, depth, (Entry[SIDES]){[TO] = entries[TO]}, false, error)
                                : VISIT_SKIP;
    bool is_moved = moves_touch(&merger->moves, path);
    if (folder->is_taken_whole && !is_moved)
        return VISIT_SKIP;
    if (is_stale_draft(merger, path, entries)) {
        step_set_verdict(add_step(merger, path, depth, entries), VERDICT_DO, NULL);
        return VISIT_SKIP;
    }
    MergeStep *parent = &merger->merge->steps[folder->step];
    bool is_member = databases_claim(folder, path, entries);
    if (is_member || is_moved || !is_left_as_it_is(entries))
        return take_step(merger, path, depth, entries, is_member, error);
    parent->is_occupied |= entries[NOW].kind != ENTRY_ABSENT;
    return VISIT_SKIP;
}

// A database is asked about as a whole, and --force does not help there.
static void leave_files_being_written(Merger *merger) {
    for (MergeStep *step = merger->merge->steps; step < merger->merge->steps + merger->merge->count; step++) {
        if (step->verdict != VERDICT_DO || step->database)
            continue;
        const char *writer = merger_find_writer(merger, step);
        if (writer)
            step_set_verdict(step, VERDICT_CONFLICT, writer);
    }
}

static void merger_free(Merger *merger) {
    for (size_t i = 0; i < COUNT_OF(merger->levels); i++)
        level_free(&merger->levels[i]);
    free(merger->matched);
    moves_free(&merger->moves);
    writers_free(&merger->writers);
}

static bool merge_files(ObjectStore *store, const MergeRequest *request, Merge *merge, Error *error) {
    AUTO_RISK_JUDGE RiskJudge risks = {0};
    risk_judge_snapshots(&risks, &request->setting, store, &request->from, &request->to, &request->now);
    AUTO(merger_free) Merger merger = {.store = store, .judge = &risks, .request = request, .merge = merge};
    merger.matched = memory_allocate(request->paths->count + 1, sizeof *merger.matched);
    if (!moves_find(&merger, error))
        return false;
    Snapshot snapshots[] = {[FROM] = request->from, [TO] = request->to, [NOW] = request->now};
    if (!snapshot_visit(store, snapshots, COUNT_OF(snapshots), visit_path, &merger, error))
        return false;
    if (!moves_join(&merger, error))
        return false;
    databases_judge(&merger);
    for (size_t i = 0; i < request->paths->count; i++)
        if (!merger.matched[i] && !list_contains(&merge->repos.matched, request->paths->items[i]))
            return error_set(error, "nothing was changed at %s; `sandvault diff --stat` lists what was",
                             request->paths->items[i]);
    merge_drop_unrequested(merge);
    mounts_overrule(request, merge);
    if (!request->force)
        leave_files_being_written(&merger);
    merge_settle(merge);
    return true;
}

bool merge_compute(ObjectStore *store, const MergeRequest *request, Merge *merge, Error *error) {
    MergeRequest rewritten = *request;
    if (!repos_prepare(store, &rewritten, &merge->repos, error))
        return false;
    return merge_files(store, &rewritten, merge, error);
}

size_t merge_count(const Merge *merge, Verdict verdict) {
    size_t count = verdict == VERDICT_CONFLICT ? merge->repos.conflicts.count : 0;
    for (size_t i = 0; i < merge->count; i++)
        count += merge->steps[i].verdict == verdict;
    return count;
}

void merge_free(Merge *merge) {
    for (size_t i = 0; i < merge->count; i++)
        free(merge->steps[i].path);
    free(merge->steps);
    repos_report_free(&merge->repos);
    free(merge->databases);
    list_free(&merge->texts);
    *merge = (Merge){0};
}
