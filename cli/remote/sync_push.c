// Sending the project: what differs from the tree that the far copy was last sent.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/policy/masks.h"
#include "cli/remote/changeset.h"
#include "cli/remote/sync.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

typedef struct {
    StringList hidden; // relative to the project, and sorted
    ChangeList removals;
    StringList too_large;
} Sieve;

static void sieve_free(Sieve *sieve) {
    list_free(&sieve->hidden);
    changes_free(&sieve->removals);
    list_free(&sieve->too_large);
}

// What a session here would not see, the other names of those files included.
static bool find_hidden(const Sync *sync, int folder, StringList *hidden, Error *error) {
    const char *project = sync->route->project;
    AUTO_PLAN Plan plan = {0};
    AUTO_MASK_SEARCH MaskSearch search = {0};
    FilePlaces places = sync_places(sync);
    if (!plan_add_share(&plan, project, fcntl(folder, F_DUPFD_CLOEXEC, 0), SHARE_READ, error) ||
        !mask_search_start(&search, &sync->loaded.policy, &places, &plan, error))
        return false;
    const StringList *found = &search.found.paths[MASK_HIDE];
    for (size_t i = 0; i < found->count; i++)
        list_add(hidden, path_below(found->items[i], project));
    list_sort(hidden);
    return true;
}

static int compare_path(const void *path, const void *item) {
    return strcmp(path, *(char *const *)item);
}

static Visit sift(void *context, const char *path, size_t depth, const Entry *entry, Error *error) {
    Sieve *sieve = context;
    bool is_hidden =
        sieve->hidden.count && bsearch(path, sieve->hidden.items, sieve->hidden.count, sizeof(char *), compare_path);
    if (!is_hidden && !entry->omitted && !(entry->flags & ENTRY_REBUILDABLE))
        return entry_is_folder(entry) ? VISIT_ENTER : VISIT_SKIP;
    if (!is_hidden && entry->omitted && entry->omitted != OMITTED_SPECIAL)
        list_adopt(&sieve->too_large, string_format("%s (%s)", path, omission_describe(entry->omitted)));
    changes_add(&sieve->removals, path, entry, &(Entry){0});
    return VISIT_SKIP;
}

static bool choose_tree(const Sync *sync, History *history, Snapshot *tree, Error *error) {
    const char *project = sync->route->project;
    if (path_overlaps(project, caller_state_folder()) || path_overlaps(project, caller_config_folder()))
        return error_set(error, "cannot send %s: sandvault keeps your settings or state there", project);
    struct stat status;
    if (stat(project, &status) == 0 && status.st_uid != geteuid())
        return error_set(error, "cannot send %s: you do not own it; name a folder of the host's with -C", project);
    AUTO_CLOSE int folder = open(project, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO(sieve_free) Sieve sieve = {0};
    Snapshot whole;
    // In this order, a file that is to be hidden cannot appear in between.
    if (!(folder >= 0 || error_errno(error, "cannot open %s", project)) ||
        !history_snapshot(history, folder, &whole, NULL, error) || !find_hidden(sync, folder, &sieve.hidden, error) ||
        !snapshot_visit(&history->store, &whole, 1, sift, &sieve, error))
        return false;
    if (sieve.too_large.count)
        output_notice("not sent to %s: %s%s", sync->host, sieve.too_large.items[0],
                      sieve.too_large.count > 1 ? ", and more" : "");
    return changes_patch(&history->store, &whole, &sieve.removals, tree, error);
}

static bool pack(Sync *sync, const char *last_ticket, int changeset, Message *update, Error *error) {
    AUTO_HISTORY History history = {0};
    AUTO_CHANGES ChangeList changes = {0};
    Snapshot tree;
    if (!history_open(sync->route->project, &history, error) || !choose_tree(sync, &history, &tree, error))
        return false;
    const Operation *last = sync_find(&history, last_ticket);
    const Arguments *arguments = sync->route->arguments;
    AUTO_FREE char *words = text_quote_words(&arguments->rest);
    AUTO_FREE char *command = string_format("on %s: %s", sync->host, words[0] ? words : arguments->command->name);
    if (!changes_between(&history.store, last ? &last->before : &(Snapshot){0}, &tree, &changes, error) ||
        !changeset_pack(&history.store, &changes, changeset, error))
        return false;
    Operation *record = history_add(&history, OPERATION_REMOTE, command, &tree);
    snprintf(sync->ticket, sizeof sync->ticket, "%s", record->id);
    wire_put_text(update, record->id);
    wire_put_number(update, last != NULL);
    return (sync->hold = history_hold(&history, record, error)) >= 0 && history_save(&history, error);
}

// A file in the project is in the parcel, and what goes here is the caller's trust in it. Any other goes whole.
static bool put_policy(const Sync *sync, const char *path, Message *update, Error *error) {
    const char *project = sync->route->project;
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, project, &file, error))
        return false;
    const char *below = path_below(file.source.name, project);
    if (!below && !policy_file_is_trusted(&file))
        return error_set(error, "%s is not trusted; see: sandvault policy trust", path);
    wire_put_text(update, below ? below : "");
    wire_put_text(update, !below ? buffer_text(&file.source.text) : policy_file_is_trusted(&file) ? file.hash : "");
    return true;
}

static bool put_policies(const Sync *sync, const StringList *named, Message *update, Error *error) {
    for (size_t i = 0; i < named->count; i++)
        if (!put_policy(sync, named->items[i], update, error))
            return false;
    AUTO_FREE char *own = string_format("%s/" PROJECT_POLICY_NAME, sync->route->project);
    return put_policy(sync, own, update, error) || error->code == ENOENT;
}

static void take_back(Sync *sync) {
    AUTO_HISTORY History history = {0};
    Error error;
    Operation *record = history_open(sync->route->project, &history, &error) ? sync_find(&history, sync->ticket) : NULL;
    if (record && history_remove(&history, record, &error))
        history_save(&history, &error);
    sync->ticket[0] = '\0';
}

bool sync_push(Sync *sync, Error *error) {
    AUTO_MESSAGE Message reply = {0}, update = {.type = REMOTE_UPDATE};
    AUTO_LIST StringList named = {0};
    arguments_values(sync->route->arguments, "policy", &named);
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0 || !connection_call(sync->link, &(Message){.type = REMOTE_RESERVE}, &reply, error))
        return false;
    if (!pack(sync, wire_get_text(&reply), changeset, &update, error) || !put_policies(sync, &named, &update, error) ||
        !connection_send(sync->link, &update, error) || !connection_send_file(sync->link, changeset, error) ||
        !connection_await(sync->link, &reply, error)) {
        take_back(sync);
        return false;
    }
    for (size_t i = 0; i < named.count; i++)
        list_add(&sync->route->policies, wire_get_text(&reply));
    return !reply.malformed || wire_finish(&reply, error);
}
