// Pushing the project. What is sent is the difference from the snapshot that the mirror was last pushed.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/caller.h"
#include "cli/remote/changeset.h"
#include "cli/remote/sync.h"
#include "lib/base/descriptor.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

static bool check_may_be_pushed(const char *project, Error *error) {
    if (path_overlaps(project, caller_state_folder()) || path_overlaps(project, caller_config_folder()))
        return error_set(error, "cannot send %s: sandvault keeps your settings or state there", project);
    struct stat status;
    if (stat(project, &status) == 0 && status.st_uid != geteuid())
        return error_set(error, "cannot send %s: you do not own it; name a folder of the host's with -C", project);
    // What the agent writes there will come back here.
    return agent_paths_record_project(project, error);
}

static bool take_snapshot_to_push(const Sync *sync, History *history, Snapshot *pushed, Error *error) {
    const char *project = sync->route->project;
    if (!check_may_be_pushed(project, error))
        return false;
    AUTO_CLOSE int folder = open(project, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return error_errno(error, "cannot open %s", project);
    // The snapshot comes before the search for hidden files. The other way round, one that appeared in between would
    // be sent.
    Snapshot whole;
    if (!history_snapshot(history, folder, &whole, NULL, error))
        return false;
    return sync_filter(sync, folder, &history->store, &whole, pushed, error);
}

// As `sandvault snapshots` will show it.
static char *describe_command(const Sync *sync) {
    const Arguments *arguments = sync->route->arguments;
    AUTO_FREE char *words = text_quote_words(&arguments->rest);
    return string_format("on %s: %s", sync->host, words[0] ? words : arguments->command->name);
}

// Packs the changeset, adds the sync's operation to the history, and puts the first two fields in `update`.
static bool prepare_push(Sync *sync, const char *last_id, int changeset, Message *update, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!history_open(sync->route->project, &history, error))
        return false;
    Snapshot pushed;
    if (!take_snapshot_to_push(sync, &history, &pushed, error))
        return false;
    // If the mirror's last sync is not in the history, the whole project is sent.
    const Operation *last = sync_find(&history, last_id);
    bool builds_on_last = last != NULL;
    Snapshot base = builds_on_last ? last->before : (Snapshot){0};
    AUTO_CHANGES ChangeList changes = {0};
    if (!changes_between(&history.store, &base, &pushed, &changes, error))
        return false;
    if (!changeset_pack(&history.store, &changes, changeset, error))
        return false;

    AUTO_FREE char *command = describe_command(sync);
    Operation *operation = history_add(&history, OPERATION_REMOTE, command, &pushed);
    snprintf(sync->id, sizeof sync->id, "%s", operation->id);
    wire_put_text(update, operation->id);
    wire_put_number(update, builds_on_last);
    sync->hold = history_hold(&history, operation, error);
    if (sync->hold < 0)
        return false;
    return history_save(&history, error);
}

static bool put_policy(const Sync *sync, const char *path, Message *update, Error *error) {
    const char *project = sync->route->project;
    AUTO_POLICY_FILE PolicyFile file = {0};
    if (!policy_file_read(path, project, &file, error))
        return false;
    bool is_trusted = policy_file_is_trusted(&file);
    const char *in_project = path_below(file.source.name, project);
    if (in_project) {
        // The file itself is in the changeset. What goes here is the caller's trust in it.
        wire_put_text(update, in_project);
        wire_put_text(update, is_trusted ? file.hash : "");
        return true;
    }
    // Any other file goes whole. The server will trust it, so it must be trusted here.
    if (!is_trusted)
        return error_set(error, "%s is not trusted; see: sandvault policy trust", path);
    wire_put_text(update, "");
    wire_put_text(update, buffer_text(&file.source.text));
    return true;
}

// The --policy files, and then the project's own if it has one.
static bool put_policies(const Sync *sync, const StringList *named, Message *update, Error *error) {
    for (size_t i = 0; i < named->count; i++)
        if (!put_policy(sync, named->items[i], update, error))
            return false;
    AUTO_FREE char *own = string_format("%s/" PROJECT_POLICY_NAME, sync->route->project);
    if (!put_policy(sync, own, update, error))
        return error->code == ENOENT;
    return true;
}

static bool send_update(Sync *sync, const char *last_id, const StringList *policies, int changeset, Message *reply,
                        Error *error) {
    AUTO_MESSAGE Message update = {.type = REMOTE_UPDATE};
    if (!prepare_push(sync, last_id, changeset, &update, error))
        return false;
    if (!put_policies(sync, policies, &update, error))
        return false;
    if (!connection_send(sync->connection, &update, error))
        return false;
    if (!connection_send_file(sync->connection, changeset, error))
        return false;
    return connection_await(sync->connection, reply, error);
}

// After a push that failed, no session will run, so there will be nothing to pull. The push's error is the one to show.
static void remove_own_operation(const Sync *sync) {
    Error ignored = {0};
    AUTO_HISTORY History history = {0};
    if (!history_open(sync->route->project, &history, &ignored))
        return;
    Operation *operation = sync_find(&history, sync->id);
    if (!operation)
        return;
    if (history_remove(&history, operation, &ignored))
        history_save(&history, &ignored);
}

bool sync_push(Sync *sync, Error *error) {
    AUTO_CLOSE int changeset = changeset_create(error);
    if (changeset < 0)
        return false;
    AUTO_MESSAGE Message reserved = {0};
    if (!connection_call(sync->connection, &(Message){.type = REMOTE_RESERVE}, &reserved, error))
        return false;
    const char *last_id = wire_get_text(&reserved);
    AUTO_LIST StringList policies = {0};
    arguments_values(sync->route->arguments, "policy", &policies);
    AUTO_MESSAGE Message updated = {0};
    if (!send_update(sync, last_id, &policies, changeset, &updated, error)) {
        remove_own_operation(sync);
        sync->id[0] = '\0';
        return false;
    }
    for (size_t i = 0; i < policies.count; i++)
        list_add(&sync->route->policies, wire_get_text(&updated));
    // The path of the project's own policy may be left unread, so wire_finish is called only for its message.
    if (updated.malformed)
        return wire_finish(&updated, error);
    return true;
}
