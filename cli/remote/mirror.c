#include "cli/remote/mirror.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/remote/changeset.h"
#include "cli/snapshot/restore.h"
#include "cli/snapshot/retention.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

// Not in the state folder, which is never shared.
#define COPIES "~/.local/share/sandvault/copies"

// The ledger is swept when it has this many records.
enum { MOST_RECORDS = 8 };

char *mirror_path(const char *project, int number) {
    AUTO_FREE char *folder = caller_resolve(COPIES);
    return number ? string_format("%s/%s.%d", folder, project, number + 1) : string_format("%s/%s", folder, project);
}

static char *ledger_name(const Mirror *copy) {
    return string_format("%s.ledger", copy->path);
}

static bool open_ledger(const Mirror *copy, History *ledger, Error *error) {
    AUTO_FREE char *name = ledger_name(copy);
    if (!history_open(name, ledger, error))
        return false;
    ledger->retention = (Retention){.keep = 1, .max_bytes = INT64_MAX};
    return true;
}

static Operation *newest(const History *ledger) {
    return ledger->count ? ledger->operations[ledger->count - 1] : NULL;
}

static bool refuse_busy(Error *error) {
    error_set(error, "the copy is in use");
    error->code = EBUSY;
    return false;
}

bool mirror_take(const char *project, int number, bool create, Mirror *copy, Error *error) {
    mirror_release(copy);
    copy->path = mirror_path(project, number);
    struct stat status = {0};
    if (lstat(copy->path, &status) != 0 && !(create && caller_make_folders(copy->path, error)))
        return !create && refuse_busy(error);
    // A session may have shut its owner out, and no later command could start there.
    if (S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(copy->path, (status.st_mode & 07777) | S_IRWXU);
    AUTO_FREE char *name = ledger_name(copy), *folder = history_folder(name);
    AUTO_FREE char *lock = string_format("%s/in-use", folder);
    if (!caller_make_folders(folder, error))
        return false;
    if ((copy->lock = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 || flock(copy->lock, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? refuse_busy(error) : error_errno(error, "cannot lock %s", lock);
    AUTO_HISTORY History ledger = {0};
    if (!open_ledger(copy, &ledger, error))
        return false;
    const Operation *last = newest(&ledger);
    snprintf(copy->ticket, sizeof copy->ticket, "%s", last ? last->id : "");
    copy->has_changes = last && last->state == STATE_INTERRUPTED;
    return true;
}

static bool look(const Mirror *copy, History *ledger, Opened *top, Error *error) {
    if (!opened_open(AT_FDCWD, copy->path, S_IRWXU, top))
        return error_errno(error, "cannot open %s", copy->path);
    WalkOptions options = {WALK_PROJECT, ledger->latest};
    return walk_folder(&ledger->store, top->fd, &options, &ledger->latest, NULL, error);
}

// The entries are what is there, and what was sent.
static Visit note_outdated(void *changes, const char *path, size_t depth, const Entry *entries, Error *error) {
    if (entries[0].flags & ENTRY_REBUILDABLE && !entries[1].kind)
        return VISIT_SKIP;
    if (!entry_same(&entries[0], &entries[1]))
        changes_add(changes, path, &entries[0], &entries[1]);
    return entry_is_folder(&entries[1]) ? VISIT_ENTER : VISIT_SKIP;
}

static Visit note_changed(void *changes, const char *path, size_t depth, const Entry *entries, Error *error) {
    if (entries[0].flags & ENTRY_REBUILDABLE || entries[0].omitted)
        return VISIT_SKIP;
    if (!entry_same(&entries[0], &entries[1]))
        changes_add(changes, path, &entries[1], &entries[0]);
    return entry_is_folder(&entries[0]) ? VISIT_ENTER : VISIT_SKIP;
}

static bool make_match(const Mirror *copy, History *ledger, const Snapshot *sent, Error *error) {
    AUTO_OPENED Opened top = {.fd = -1};
    AUTO_CHANGES ChangeList changes = {0};
    AUTO_MERGE Merge plan = {0};
    ObjectStore *store = &ledger->store;
    if (!look(copy, ledger, &top, error))
        return false;
    MergeRequest request = {.from = ledger->latest,
                            .now = ledger->latest,
                            .project = top.fd,
                            .paths = &(StringList){0},
                            .draft = ".sandvault-draft",
                            .force = true};
    if (!snapshot_visit(store, (Snapshot[]){request.now, *sent}, 2, note_outdated, &changes, error) ||
        !changes_patch(store, &request.now, &changes, &request.to, error) ||
        !merge_compute(store, &request, &plan, error) || !restore_run(store, &plan, top.fd, request.draft, error))
        return false;
    // A file that is not as it was sent would come back as the session's own change.
    for (const MergeStep *step = plan.steps; step < plan.steps + plan.count; step++)
        if (step->verdict > VERDICT_DO)
            return error_set(error, "cannot update %s (%s); remove %s there, and it will be sent afresh", step->path,
                             step->reason, copy->path);
    return true;
}

bool mirror_update(Mirror *copy, const char *ticket, bool builds_on_last, int changeset, Error *error) {
    AUTO_HISTORY History ledger = {0};
    AUTO_CHANGES ChangeList changes = {0};
    if (!open_ledger(copy, &ledger, error))
        return false;
    Snapshot sent, base = builds_on_last && newest(&ledger) ? newest(&ledger)->before : (Snapshot){0};
    if (!changeset_unpack(changeset, &ledger.store, &changes, error) ||
        !changes_patch(&ledger.store, &base, &changes, &sent, error) || !make_match(copy, &ledger, &sent, error))
        return false;
    // No earlier record is awaited any more.
    for (size_t i = 0; i < ledger.count; i++)
        ledger.operations[i]->state = STATE_ENDED;
    Operation *record = history_add(&ledger, OPERATION_REMOTE, "", &sent);
    snprintf(record->id, sizeof record->id, "%s", ticket);
    snprintf(copy->ticket, sizeof copy->ticket, "%s", ticket);
    copy->has_changes = true;
    return history_save(&ledger, error) && (ledger.count < MOST_RECORDS || retention_prune(&ledger, true, error));
}

bool mirror_pack(const Mirror *copy, int changeset, Error *error) {
    AUTO_HISTORY History ledger = {0};
    AUTO_OPENED Opened top = {.fd = -1};
    AUTO_CHANGES ChangeList changes = {0};
    return open_ledger(copy, &ledger, error) && (newest(&ledger) || error_set(error, "the copy's ledger is gone")) &&
           look(copy, &ledger, &top, error) && history_save(&ledger, error) &&
           snapshot_visit(&ledger.store, (Snapshot[]){ledger.latest, newest(&ledger)->before}, 2, note_changed,
                          &changes, error) &&
           changeset_pack(&ledger.store, &changes, changeset, error);
}

bool mirror_mark_fetched(Mirror *copy, Error *error) {
    AUTO_HISTORY History ledger = {0};
    if (!open_ledger(copy, &ledger, error))
        return false;
    if (newest(&ledger))
        newest(&ledger)->state = STATE_ENDED;
    copy->has_changes = false;
    return history_save(&ledger, error);
}

bool mirror_remove(const Mirror *copy, Error *error) {
    AUTO_FREE char *name = ledger_name(copy);
    return tree_remove(AT_FDCWD, copy->path, error) && retention_forget(name, error);
}

bool mirrors_remove(Error *error) {
    AUTO_FREE char *folder = caller_resolve(COPIES);
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = NULL; (name = folder_next(listing));) {
        AUTO_MIRROR Mirror copy = NO_MIRROR;
        // With no ledger, as after an earlier purge, nothing says that it is safe to delete.
        if (!mirror_take(name, 0, false, &copy, error) || copy.has_changes || !copy.ticket[0])
            output_notice("%s stays, since it may hold changes that were never fetched", copy.path);
        else if (!mirror_remove(&copy, error))
            return false;
    }
    if (rmdir(folder) == 0 && path_go_up(folder))
        rmdir(folder);
    return true;
}

void mirror_release(Mirror *copy) {
    free(copy->path);
    descriptor_close(&copy->lock);
    *copy = NO_MIRROR;
}
