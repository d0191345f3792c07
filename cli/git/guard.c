#include "cli/git/guard.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/git/check.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/platform.h"

// -1 if it is gone, or a link now stands anywhere in its path.
static int open_root(const char *path) {
    AUTO_OPENED Opened opened = {.fd = -1};
    if (!opened_open(AT_FDCWD, path, S_IRUSR, &opened) || !S_ISDIR(opened.status.st_mode))
        return -1;
    char real[PATH_MAX];
    if (!platform_descriptor_path(opened.fd, real) || strcmp(real, path) != 0)
        return -1;
    return fcntl(opened.fd, F_DUPFD_CLOEXEC, 0);
}

static void prepare(Guard *guard) {
    const StringList *roots = &guard->record.roots;
    guard->root_fds = memory_allocate(roots->count + 1, sizeof *guard->root_fds);
    for (size_t i = 0; i < roots->count; i++)
        guard->root_fds[i] = open_root(roots->items[i]);
    scan_cache_load(&guard->cache, guard->record.project, roots);
}

static Check check_new(Guard *guard, Pass pass) {
    guard->missed_a_watch = false;
    guard->found_a_plant = false;
    return (Check){
        .guard = guard,
        .pass = pass,
        .visited = json_object(),
        .scanned = json_object(),
        .gitlinks = json_object(),
        .findings = json_array(),
    };
}

// Tells what it found, and frees it.
static bool check_finish(Check *check, Error *error) {
    const Guard *guard = check->guard;
    for (size_t i = 0; i < json_array_size(check->findings); i++) {
        const json_t *fields = json_array_get(check->findings, i);
        GuardFinding finding = {
            .path = json_string_value(json_array_get(fields, 0)),
            .reason = json_string_value(json_array_get(fields, 1)),
            .notice = json_string_value(json_array_get(fields, 2)),
            .is_inert = json_is_true(json_array_get(fields, 3)),
        };
        guard->on_finding(&guard->record, &finding, guard->context);
    }
    json_decref(check->visited);
    json_decref(check->scanned);
    json_decref(check->gitlinks);
    json_decref(check->findings);
    list_free(&check->left_to_others);
    list_free(&check->queue);
    list_free(&check->inner_trees);
    if (check->has_failed)
        *error = check->failure;
    return !check->has_failed;
}

static void visit_all(Check *check, const StringList *folders) {
    for (size_t i = 0; i < folders->count; i++)
        visit_later(check, folders->items[i]);
    visit_queued(check);
}

static void check_everything(Check *check) {
    const GuardRecord *record = &check->guard->record;
    visit_all(check, &record->watched);
    list_extend(&check->inner_trees, &record->roots);
    // The list grows while this runs.
    for (size_t i = 0; i < check->inner_trees.count; i++) {
        AUTO_FREE char *top = string_copy(check->inner_trees.items[i]);
        search_for_repositories(check, top);
        visit_queued(check);
    }
}

// The others are read only now, so that none is missed whose agent was at work while this one learnt.
static void inherit(GuardRecord *record, const GuardStart *start) {
    AUTO_GUARD_RECORDS GuardRecords others = {0};
    guard_records_read(record, start, &others);
    for (const GuardRecord *other = others.items; other < others.items + others.count; other++) {
        baseline_inherit(&record->baseline, &record->roots, &other->baseline, &other->roots);
        if (other->began < record->began)
            record->began = other->began;
    }
}

bool guard_begin(Guard *guard, Error *error) {
    AUTO(guard_start_close) GuardStart start = {.folder = -1};
    if (!guard_start_open(&start, error))
        return false;
    prepare(guard);
    guard->record.began = scan_clock();
    Check check = check_new(guard, PASS_LEARN);
    check_everything(&check);
    guard->learnt_count = check.seen;
    if (!check_finish(&check, error))
        return false;
    // What was learnt may be another agent's work, so none of it counts as accepted.
    baseline_free(&guard->accepted);
    inherit(&guard->record, &start);
    scan_index_repositories(guard);
    if (!guard_record_store(&guard->record, &start, error))
        return false;
    if (!guard->take_over)
        return true;
    return guard_record_await_take_overs(&guard->record, error);
}

bool guard_check(Guard *guard, Error *error) {
    Check check = check_new(guard, PASS_LIVE);
    visit_all(&check, &guard->record.watched);
    return check_finish(&check, error);
}

// Where another session is running, its agent may need what the last check would take away. That session has the same
// baseline, and makes the last check when it ends. Until then, what either of the two watches is checked as it is now.
static bool check_beside(Guard *guard, const GuardRecords *others, Error *error) {
    Check check = check_new(guard, PASS_LIVE);
    visit_all(&check, &guard->record.watched);
    for (size_t i = 0; i < others->count; i++)
        visit_all(&check, &others->items[i].watched);
    return check_finish(&check, error);
}

static bool overlaps_any(const char *path, const StringList *others) {
    for (size_t i = 0; i < others->count; i++)
        if (path_overlaps(path, others->items[i]))
            return true;
    return false;
}

// The person's git distrusts a repository that belongs to an account. That protects them until it has been checked.
static void take_over_checked_roots(const Guard *guard) {
    AUTO_LIST StringList unchecked = {0};
    guard_record_begin_take_over(&guard->record, &unchecked);
    const StringList *roots = &guard->record.roots;
    for (size_t i = 0; i < roots->count; i++)
        if (guard->root_fds[i] >= 0 && !overlaps_any(roots->items[i], &unchecked))
            guard->take_over(roots->items[i], guard->root_fds[i], &guard->foreign, guard->context);
}

bool guard_end(Guard *guard, bool is_over, Error *error) {
    if (!guard->root_fds) {
        prepare(guard);
        scan_index_repositories(guard);
    }
    guard->on_worktree = NULL;
    guard_record_mark_ending(&guard->record);
    AUTO_GUARD_RECORDS GuardRecords others = {0};
    guard_records_read(&guard->record, NULL, &others);
    Check check = check_new(guard, PASS_LAST);
    for (size_t i = 0; i < others.count; i++)
        list_extend(&check.left_to_others, &others.items[i].roots);
    check_everything(&check);
    restore_deleted(&check);
    split_hard_links(&check);
    bool is_clean = others.count == 0 || check_beside(guard, &others, error);
    if (!check_finish(&check, error))
        is_clean = false;
    if (is_clean && is_over && guard->take_over)
        take_over_checked_roots(guard);
    if (is_clean && is_over)
        guard_record_finish(&guard->record);
    scan_cache_save(&guard->cache);
    return is_clean;
}

void guard_free(Guard *guard) {
    for (size_t i = 0; guard->root_fds && i < guard->record.roots.count; i++)
        descriptor_close(&guard->root_fds[i]);
    free(guard->root_fds);
    guard_record_free(&guard->record);
    list_free(&guard->readable);
    list_free(&guard->foreign);
    baseline_free(&guard->accepted);
    json_decref(guard->repositories);
    scan_cache_free(&guard->cache);
    *guard = (Guard){0};
}
