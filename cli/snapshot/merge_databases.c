// A database is judged as one file would be: by whether either side changed any of its files.
#include <stdlib.h>

#include "cli/snapshot/merger.h"
#include "cli/snapshot/sqlite_wal.h"
#include "lib/base/path.h"

// Returns its number. Takes `path` over.
static size_t add_database(Merge *merge, char *path, const char *kind) {
    // The array doubles whenever the count is a power of two.
    size_t count = merge->database_count;
    if ((count & (count - 1)) == 0)
        merge->databases = memory_resize(merge->databases, 2 * count + 1, sizeof *merge->databases);
    merge->databases[count] = (MergeDatabase){.path = merge_keep_text(merge, path), .kind = kind};
    return ++merge->database_count;
}

bool databases_enter(Merger *merger, Level *level, const Entry *entries, Error *error) {
    const MergeStep *folder = &merger->merge->steps[level->step];
    // A repository's branches may have any names.
    if (level->database || folder->repository || merger_is_beyond_undo(merger, folder))
        return true;
    AUTO_LISTING Listing from = {0}, to = {0}, now = {0};
    Listing *listings[] = {[FROM] = &from, [TO] = &to, [NOW] = &now};
    for (size_t side = 0; side < SIDES; side++)
        if (entry_is_folder(&entries[side]) && !listing_load(merger->store, &entries[side].hash, listings[side], error))
            return false;
    bool is_apply = merger->request->is_apply;
    Listing in_order[] = {is_apply ? from : to, is_apply ? to : from, now};
    database_find(in_order, COUNT_OF(in_order), &level->files);
    level->numbers = memory_allocate(level->files.count + 1, sizeof *level->numbers);
    if (level->files.whole)
        level->database = add_database(merger->merge, string_format("%s/", folder->path), level->files.whole);
    return true;
}

bool databases_claim(const Level *folder, const char *path, const Entry *entries) {
    // A server's socket holds no data, and could never be restored.
    for (size_t side = 0; side < SIDES; side++)
        if (entries[side].kind == ENTRY_SPECIAL)
            return false;
    return folder->database || database_file_named(&folder->files, path_name(path));
}

static size_t find_number(Merge *merge, Level *folder, const DatabaseFile *file) {
    const DatabaseFile *main = database_file_named(&folder->files, file->main);
    size_t *number = &folder->numbers[main - folder->files.items];
    if (!*number)
        *number = add_database(merge, path_join(merge->steps[folder->step].path, file->main), file->kind);
    return *number;
}

void databases_add_member(Merger *merger, Level *folder) {
    Merge *merge = merger->merge;
    size_t index = merge->count - 1;
    MergeStep *step = &merge->steps[index];
    step->database = folder->database;
    if (folder->files.whole && strcmp(path_name(step->path), folder->files.whole_main) == 0)
        step->role = ROLE_MAIN;
    if (!step->database) {
        const DatabaseFile *file = database_file_named(&folder->files, path_name(step->path));
        step->database = find_number(merge, folder, file);
        step->role = file->role;
    }
    MergeDatabase *database = &merge->databases[step->database - 1];
    step->next_member = database->first_member;
    database->first_member = index;
    merge_tie(merge, index, step->next_member ? step->next_member : index);
}

static MergeStep *member_at(const Merger *merger, size_t index) {
    return index ? &merger->merge->steps[index] : NULL;
}

#define FOR_EACH_MEMBER(step, merger, database)                                                                        \
    for (MergeStep *step = member_at(merger, (database)->first_member); step;                                          \
         step = member_at(merger, step->next_member))

static const Entry *side_of(const MergeStep *step, int side) {
    const Entry *entries[] = {[FROM] = &step->from, [TO] = &step->to, [NOW] = &step->now};
    return entries[side];
}

// A journal that is empty says as little as one that is missing.
static bool is_blank(const MergeStep *step, const Entry *entry) {
    return step->role != ROLE_MAIN && (!entry->kind || (entry->kind == ENTRY_FILE && entry->size == 0));
}

static bool has_same_data(const MergeStep *step, int first, int second) {
    const Entry *one = side_of(step, first), *other = side_of(step, second);
    return step->role == ROLE_SCRATCH || entry_same(one, other) || (is_blank(step, one) && is_blank(step, other));
}

static bool read_member(ObjectStore *store, const Entry *entry, Buffer *contents) {
    if (entry->kind != ENTRY_FILE || entry->omitted)
        return false;
    return objects_get(store, &entry->hash, SQLITE_MAX_BYTES, contents, &(Error){0});
}

// The hash of the main file as a checkpoint would leave it. Empty if that cannot be told.
static Hash digest_sqlite(ObjectStore *store, const Entry *main, const Entry *wal) {
    if (!wal->kind)
        return main->kind == ENTRY_FILE && !main->omitted ? main->hash : (Hash){0};
    AUTO_BUFFER Buffer database = {0}, log = {0};
    if (!read_member(store, main, &database))
        return (Hash){0};
    if (!read_member(store, wal, &log))
        return (Hash){0};
    if (!sqlite_wal_replay(&log, &database))
        return (Hash){0};
    return hash_of(database.data, database.length);
}

// Whether two snapshots hold the same data, though a program may have opened and closed the database in between.
static bool holds_same_data(const Merger *merger, const MergeDatabase *database, int first, int second) {
    const MergeStep *main = NULL, *wal = NULL;
    FOR_EACH_MEMBER(step, merger, database) {
        if (step->role == ROLE_MAIN)
            main = step;
        else if (step->role == ROLE_WAL)
            wal = step;
        else if (!has_same_data(step, first, second))
            return false;
    }
    bool has_same_main = !main || has_same_data(main, first, second);
    if (has_same_main && (!wal || has_same_data(wal, first, second)))
        return true;
    if (!main || !wal || side_of(main, first)->mode != side_of(main, second)->mode)
        return false;
    Hash one = digest_sqlite(merger->store, side_of(main, first), side_of(wal, first));
    Hash other = digest_sqlite(merger->store, side_of(main, second), side_of(wal, second));
    return !hash_is_empty(&one) && hash_equal(&one, &other);
}

static bool is_touched(const Merger *merger, const MergeStep *step) {
    if (step->is_judged || has_same_data(step, FROM, NOW) || merger_is_untouched(merger, step))
        return false;
    // An earlier attempt takes the old files away, and then writes the new ones.
    return !merger->request->is_resumed || (step->now.kind && !merger_is_done(merger, step));
}

// How someone else has changed the database, or NULL.
static const char *find_conflict(const Merger *merger, const MergeDatabase *database) {
    // A journal that has gone is the least telling of changes.
    const MergeStep *touched = NULL;
    FOR_EACH_MEMBER(step, merger, database)
        if (is_touched(merger, step) && (!touched || !touched->now.kind))
            touched = step;
    if (!touched || holds_same_data(merger, database, FROM, NOW))
        return NULL;
    char *conflict = string_format("%s %s", path_name(touched->path), step_describe_conflict(touched));
    return merge_keep_text(merger->merge, conflict);
}

// The main file is asked about first. It is the one that is locked, and a lock names even another user's process.
static const char *find_writer(Merger *merger, const MergeDatabase *database) {
    const char *writer = NULL;
    FOR_EACH_MEMBER(step, merger, database)
        if (step->role == ROLE_MAIN)
            writer = merger_find_writer(merger, step);
    FOR_EACH_MEMBER(step, merger, database)
        if (!writer && step->role != ROLE_MAIN)
            writer = merger_find_writer(merger, step);
    return writer;
}

// A file too large to keep cannot be compared with `to`, but needs nothing if neither side has changed it.
static bool needs_nothing(const Merger *merger, const MergeStep *step) {
    if (merger_is_done(merger, step))
        return true;
    return step->now.kind && entry_same(&step->from, &step->to) && merger_is_untouched(merger, step);
}

static void judge_database(Merger *merger, const MergeDatabase *database) {
    bool is_changed = false, is_done = true, is_moved = false;
    FOR_EACH_MEMBER(step, merger, database) {
        is_changed |= !entry_same(&step->from, &step->to);
        is_moved |= step->is_judged;
        is_done = is_done && needs_nothing(merger, step);
    }
    if (!is_changed && !is_moved)
        return;
    FOR_EACH_MEMBER(step, merger, database)
        step->is_requested |= merger_match(merger, step->path);
    if (is_done && !is_moved)
        return;
    const char *conflict = find_conflict(merger, database);
    const char *writer = find_writer(merger, database);
    // Someone else is using it, which is no conflict if the changes only read it, or its data is already as it should
    // be.
    if ((conflict || writer) && !is_moved) {
        if (holds_same_data(merger, database, FROM, TO) || holds_same_data(merger, database, NOW, TO))
            return;
    }
    FOR_EACH_MEMBER(step, merger, database) {
        if (!step->is_judged && needs_nothing(merger, step))
            continue;
        if (!step->is_judged)
            merger_decide(merger, step, conflict);
        else if (conflict && !merger->request->force)
            step_set_verdict(step, VERDICT_CONFLICT, conflict);
        // Not even --force: the process would go on to mix what it has in memory with the files that came back.
        if (writer && step->verdict != VERDICT_SPARED)
            step_set_verdict(step, VERDICT_CONFLICT, writer);
    }
}

void databases_judge(Merger *merger) {
    for (size_t i = 0; i < merger->merge->database_count; i++)
        judge_database(merger, &merger->merge->databases[i]);
}
