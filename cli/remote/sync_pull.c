// Bringing changes back. They are hostile: they reach only the store, and the project only by `sandvault apply`.
#include <sys/statvfs.h>

#include "cli/remote/changeset.h"
#include "cli/remote/sync.h"
#include "cli/snapshot/capture.h"
#include "cli/snapshot/pending.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"

static bool is_protected(const FileRules *rules, const Change *change) {
    AUTO_FREE char *path = string_format("%s/%s", rules->places.project, change->path);
    return (change->before.kind && files_judge(rules, path, entry_is_folder(&change->before)).protected) ||
           (change->after.kind && files_judge(rules, path, entry_is_folder(&change->after)).protected);
}

// The far host never saw the caller's own rules, and need not have obeyed the project's. `all` is in a tree's order.
static void keep_allowed(const Sync *sync, const ChangeList *all, ChangeList *kept) {
    AUTO_FILE_RULES FileRules rules = {0};
    FilePlaces places = sync_places(sync);
    files_compile(&sync->loaded.policy, &places, &rules);
    const char *refused = NULL;
    for (size_t i = all->count; i-- > 0;) {
        const Change *change = &all->items[i];
        if (strcmp(change->path, ".") != 0 && is_protected(&rules, change))
            refused = change->path;
        else if (!refused || !path_below(refused, change->path) || entry_is_folder(&change->after))
            changes_add(kept, change->path, &change->before, &change->after);
    }
    if (refused)
        output_notice("what %s changed in protected paths, such as %s, is left out (files.protect)", sync->host,
                      refused);
}

static Operation *find_awaited(const History *history, const char *ticket) {
    Operation *record = sync_find(history, ticket);
    return record && (record->state == STATE_RUNNING || record->state == STATE_INTERRUPTED) ? record : NULL;
}

static bool deliver(Sync *sync, const char *ticket, int changeset, Error *error) {
    AUTO_HISTORY History history = {0};
    AUTO_CHANGES ChangeList claimed = {0}, all = {0}, kept = {0};
    if (!history_open(sync->route->project, &history, error))
        return false;
    Operation *record = find_awaited(&history, ticket);
    if (!record)
        return true;
    const Arguments *arguments = sync->route->arguments;
    bool is_own = strcmp(ticket, sync->ticket) == 0;
    Snapshot after = record->before;
    if (!(is_own && arguments_has(arguments, "read-only")) &&
        (!changeset_unpack(changeset, &history.store, &claimed, error) ||
         !changes_patch(&history.store, &record->before, &claimed, &after, error)))
        return false;
    if (!changes_between(&history.store, &record->before, &after, &all, error))
        return false;
    keep_allowed(sync, &all, &kept);
    const Command *command = arguments->command;
    bool is_for_person = command->takes_rest && !command->first_word_starts_rest && !arguments_has(arguments, "quiet");
    if (!pending_deliver(&history, record, &kept, error))
        return false;
    capture_conclude(&history, record, !(is_own && is_for_person));
    return true;
}

// Half of what is free, since the store takes a second copy.
static uint64_t room_for(int changeset) {
    struct statvfs disk;
    uint64_t half = fstatvfs(changeset, &disk) == 0 ? (uint64_t)disk.f_bavail * disk.f_frsize / 2 : CHANGESET_MAX_BYTES;
    return half < CHANGESET_MAX_BYTES ? half : CHANGESET_MAX_BYTES;
}

static bool fetch_one(Sync *sync, const char *ticket, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!history_open(sync->route->project, &history, error))
        return false;
    // One that has been discarded is only released.
    bool is_awaited = find_awaited(&history, ticket);
    history_close(&history);
    AUTO_CLOSE int changeset = is_awaited ? changeset_create(error) : -1;
    if (is_awaited && (changeset < 0 || !connection_call(sync->link, &(Message){.type = REMOTE_FETCH}, NULL, error) ||
                       !connection_receive_file(sync->link, changeset, room_for(changeset), error) ||
                       !deliver(sync, ticket, changeset, error))) {
        Error cause = *error;
        error_set(error, "cannot bring back the changes of %s: %.700s. To give them up: sandvault discard %s", ticket,
                  cause.message, ticket);
        error->code = cause.code;
        return false;
    }
    if (strcmp(ticket, sync->ticket) == 0)
        sync->ticket[0] = '\0';
    return connection_call(sync->link, &(Message){.type = REMOTE_RELEASE}, NULL, error);
}

bool sync_pull(Sync *sync, bool own_is_over, Error *error) {
    for (int i = 0; sync->has_policy && i < REMOTE_MAX_MIRRORS; i++) {
        AUTO_MESSAGE Message request = {.type = REMOTE_OFFER}, reply = {0};
        wire_put_number(&request, own_is_over);
        if (!connection_call(sync->link, &request, &reply, error))
            return false;
        const char *ticket = wire_get_text(&reply);
        if (!wire_finish(&reply, error) || (ticket[0] && !fetch_one(sync, ticket, error)))
            return false;
        if (!ticket[0])
            break;
    }
    return true;
}
