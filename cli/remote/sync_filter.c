// What of the project goes to a host: no hidden file, and of a redacted one only its stand-in.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "cli/remote/sync.h"
#include "cli/session/redacted_file.h"
#include "cli/snapshot/changes.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"

typedef struct {
    ObjectStore *store;
    MaskSearch search;
    FileRules rules_there; // as the session on the host will apply them
    StringList hidden;     // relative to the project, and sorted
    StringList omitted;    // the files that the snapshot could not hold, each with the reason
    ChangeList changes;    // turn the whole snapshot into the one that is pushed
} Filter;

static void filter_free(Filter *filter) {
    mask_search_free(&filter->search);
    files_free(&filter->rules_there);
    list_free(&filter->hidden);
    list_free(&filter->omitted);
    changes_free(&filter->changes);
}

// Git's history goes to the host in any case.
static RedactedVerdict leave_open_if_in_git(const char *path, const struct stat *status, bool is_new, void *plan) {
    AUTO_BUFFER Buffer text = {0};
    if (!redacted_file_read(plan, path, &(struct stat){0}, &text, &(Error){0}))
        return REDACTED_COVER;
    AUTO_LIST StringList known = {0};
    return redacted_file_is_in_git(plan, path, &text, &known) ? REDACTED_OPEN : REDACTED_COVER;
}

// What a session on this machine would not see, with the other hard links to those files.
static bool find_hidden(const Sync *sync, Plan *plan, Filter *filter, Error *error) {
    FilePlaces places = sync_places(sync);
    Redactor redactor = {leave_open_if_in_git, plan};
    if (!mask_search_start(&filter->search, &sync->loaded.policy, &places, plan, redactor, error))
        return false;
    const StringList *found = &filter->search.found.paths[MASK_HIDE];
    for (size_t i = 0; i < found->count; i++)
        list_add(&filter->hidden, path_below(found->items[i], places.project));
    list_sort(&filter->hidden);
    places.deep = sync_is_for_person(sync);
    files_compile(&sync->loaded.policy, &places, &filter->rules_there);
    return true;
}

// To a host that does not redact it again, a stand-in would be an ordinary file, which the agent could commit.
static bool host_will_redact(const Filter *filter, const char *path) {
    FileVerdict verdict = files_judge(&filter->rules_there, path, false);
    if (!verdict.redacted || !list_contains(&filter->search.redacted, path))
        return false;
    LayerKind layer = verdict.hidden->layer.kind;
    return layer == LAYER_BASE || layer == LAYER_UNTRUSTED || layer == LAYER_PROJECT || layer == LAYER_FILE;
}

// Leaves `stand_in` absent if the hidden file is to have none.
static bool store_stand_in(const Filter *filter, const char *relative, Entry *stand_in, Error *error) {
    const Plan *plan = filter->search.plan;
    AUTO_FREE char *path = path_join(plan->shares[0].path, relative);
    if (!host_will_redact(filter, path))
        return true;
    struct stat status;
    AUTO_BUFFER Buffer text = {0};
    if (!redacted_file_read(plan, path, &status, &text, &(Error){0}))
        return true;
    AUTO(redaction_free) Redaction redaction = {0};
    redacted_file_is_in_git(plan, path, &text, &redaction.known);
    redacted_file_redact(&filter->search, path, &text, &redaction);
    *stand_in = (Entry){.kind = ENTRY_FILE, .mode = status.st_mode & 0777, .size = redaction.text.length};
    return objects_put(filter->store, NULL, buffer_text(&redaction.text), stand_in->size, &stand_in->hash, error);
}

static int compare_path(const void *path, const void *item) {
    return strcmp(path, *(char *const *)item);
}

static bool sorted_list_contains(const StringList *list, const char *path) {
    return list->count > 0 && bsearch(path, list->items, list->count, sizeof *list->items, compare_path);
}

static Visit filter_entry(void *context, const char *path, size_t depth, const Entry *entry, Error *error) {
    Filter *filter = context;
    bool is_hidden = sorted_list_contains(&filter->hidden, path);
    bool is_excluded = is_hidden || entry->omitted || (entry->flags & ENTRY_REBUILDABLE);
    if (!is_excluded)
        return entry_is_folder(entry) ? VISIT_ENTER : VISIT_SKIP;
    // Nobody expects a socket or a hidden file to be sent, so those are not mentioned.
    if (!is_hidden && entry->omitted && entry->omitted != OMITTED_SPECIAL)
        list_adopt(&filter->omitted, string_format("%s (%s)", path, omission_describe(entry->omitted)));
    Entry replacement = {0};
    if (is_hidden && !store_stand_in(filter, path, &replacement, error))
        return VISIT_FAILED;
    changes_add(&filter->changes, path, entry, &replacement);
    return VISIT_SKIP;
}

bool sync_filter(const Sync *sync, int folder, ObjectStore *store, const Snapshot *whole, Snapshot *pushed,
                 Error *error) {
    AUTO_PLAN Plan plan = {0};
    // The plan takes this descriptor over.
    int duplicate = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    if (!plan_add_share(&plan, sync->route->project, duplicate, SHARE_READ, error))
        return false;
    AUTO(filter_free) Filter filter = {.store = store};
    if (!find_hidden(sync, &plan, &filter, error))
        return false;
    if (!snapshot_visit(store, whole, 1, filter_entry, &filter, error))
        return false;
    if (filter.omitted.count > 0)
        output_notice("not sent to %s: %s%s", sync->host, filter.omitted.items[0],
                      filter.omitted.count > 1 ? ", and more" : "");
    return changes_patch(store, whole, &filter.changes, pushed, error);
}
