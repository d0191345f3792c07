// Pulling what changed in a mirror. The changes may be hostile, so they go only into the store. They reach the project
// only by `sandvault apply`.
#include <sys/statvfs.h>

#include "cli/remote/changeset.h"
#include "cli/remote/sync.h"
#include "cli/snapshot/capture.h"
#include "cli/snapshot/pending.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

static bool entry_is_protected(const FileRules *rules, const char *path, const Entry *entry) {
    return entry->kind != ENTRY_ABSENT && files_judge(rules, path, entry_is_folder(entry)).protected;
}

static bool change_is_protected(const FileRules *rules, const Change *change) {
    if (strcmp(change->path, ".") == 0)
        return false;
    AUTO_FREE char *path = string_format("%s/%s", rules->places.project, change->path);
    // Both are judged, since a rule may be for folders alone and the path may have changed its kind.
    return entry_is_protected(rules, path, &change->before) || entry_is_protected(rules, path, &change->after);
}

// The host never saw the caller's own rules, and need not have obeyed the project's, so they are applied here.
static void drop_protected(const Sync *sync, const ChangeList *all, ChangeList *kept) {
    FilePlaces places = sync_places(sync);
    AUTO_FILE_RULES FileRules rules = {0};
    files_compile(&sync->loaded.policy, &places, &rules);
    const char *dropped = NULL;
    // `all` has each folder before what it holds. Going backwards, a folder is met once its contents have been judged.
    for (size_t left = all->count; left > 0; left--) {
        const Change *change = &all->items[left - 1];
        if (change_is_protected(&rules, change)) {
            dropped = change->path;
            continue;
        }
        // Deleting a folder, or putting a file in its place, would take a protected path with it.
        bool removes_protected = dropped && path_below(dropped, change->path) && !entry_is_folder(&change->after);
        if (!removes_protected)
            changes_add(kept, change->path, &change->before, &change->after);
    }
    if (dropped)
        output_notice("what %s changed in protected paths, such as %s, is left out (files.protect)", sync->host,
                      dropped);
}

// NULL if the sync is unknown, or has been pulled or discarded.
static Operation *find_awaited(const History *history, const char *id) {
    Operation *operation = sync_find(history, id);
    bool is_awaited = operation && (operation->state == STATE_RUNNING || operation->state == STATE_INTERRUPTED);
    return is_awaited ? operation : NULL;
}

// The server's list is applied to the snapshot that was pushed, and the changes are then worked out afresh. So the
// result is in order, and what it says of each path's earlier state is ours.
static bool read_changes(int changeset, ObjectStore *store, const Snapshot *pushed, ChangeList *changes, Error *error) {
    AUTO_CHANGES ChangeList claimed = {0};
    if (!changeset_unpack(changeset, store, &claimed, error))
        return false;
    Snapshot after;
    if (!changes_patch(store, pushed, &claimed, &after, error))
        return false;
    return changes_between(store, pushed, &after, changes, error);
}

static bool store_as_pending(Sync *sync, const char *id, int changeset, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!history_open(sync->route->project, &history, error))
        return false;
    // It may have been discarded while the changeset was on its way.
    Operation *operation = find_awaited(&history, id);
    if (!operation)
        return true;
    const Arguments *arguments = sync->route->arguments;
    bool is_own = strcmp(id, sync->id) == 0;
    // A read-only session can have changed nothing, whatever the server says.
    bool is_read_only = is_own && arguments_has(arguments, "read-only");
    AUTO_CHANGES ChangeList all = {0};
    if (!is_read_only && !read_changes(changeset, &history.store, &operation->before, &all, error))
        return false;
    AUTO_CHANGES ChangeList kept = {0};
    drop_protected(sync, &all, &kept);
    if (!pending_deliver(&history, operation, &kept, error))
        return false;
    bool is_quiet = !is_own || !sync_is_for_person(sync) || arguments_has(arguments, "quiet");
    capture_conclude(&history, operation, is_quiet);
    return true;
}

// Half of the free space, since the store takes a second copy.
static uint64_t room_for(int changeset) {
    struct statvfs disk;
    if (fstatvfs(changeset, &disk) != 0)
        return CHANGESET_MAX_BYTES;
    uint64_t half = (uint64_t)disk.f_bavail * disk.f_frsize / 2;
    return half < CHANGESET_MAX_BYTES ? half : CHANGESET_MAX_BYTES;
}

static bool fetch_changes(Sync *sync, const char *id, Error *error) {
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0)
        return false;
    if (!connection_call(sync->connection, &(Message){.type = REMOTE_FETCH}, NULL, error))
        return false;
    if (!connection_receive_file(sync->connection, changeset, room_for(changeset), error))
        return false;
    return store_as_pending(sync, id, changeset, error);
}

static bool pull_one(Sync *sync, const char *id, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!history_open(sync->route->project, &history, error))
        return false;
    // If nobody awaits it, the mirror is only released.
    bool is_awaited = find_awaited(&history, id) != NULL;
    // Closed, so that it is not locked while the connection is slow.
    history_close(&history);
    if (is_awaited && !fetch_changes(sync, id, error)) {
        int code = error->code;
        error_set(error, "cannot bring back the changes of %s: %.700s. To give them up: sandvault discard %s", id,
                  error->message, id);
        error->code = code;
        return false;
    }
    if (strcmp(id, sync->id) == 0)
        sync->id[0] = '\0';
    // Last, since the next push may overwrite the mirror from here on.
    return connection_call(sync->connection, &(Message){.type = REMOTE_RELEASE}, NULL, error);
}

bool sync_pull(Sync *sync, bool own_is_over, Error *error) {
    if (!sync->has_policy)
        return true;
    // The bound is for a server that would never stop offering.
    for (int i = 0; i < REMOTE_MAX_MIRRORS; i++) {
        AUTO_MESSAGE Message request = {.type = REMOTE_OFFER};
        wire_put_number(&request, own_is_over);
        AUTO_MESSAGE Message reply = {0};
        if (!connection_call(sync->connection, &request, &reply, error))
            return false;
        const char *id = wire_get_text(&reply);
        if (!wire_finish(&reply, error))
            return false;
        if (!id[0])
            break;
        if (!pull_one(sync, id, error))
            return false;
    }
    return true;
}
