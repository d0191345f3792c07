#include "cli/remote/mirror.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/fs/caller.h"
#include "cli/fs/copy.h"
#include "cli/remote/changeset.h"
#include "cli/snapshot/forget.h"
#include "cli/snapshot/restore.h"
#include "cli/snapshot/retention.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/draft.h"
#include "lib/base/file.h"
#include "lib/base/lock.h"
#include "lib/base/path.h"
#include "lib/base/tree.h"

// Not in the state folder, since nothing there may be shared with a session.
#define MIRRORS_FOLDER "~/.local/share/sandvault/copies"

// A ledger is pruned when it has this many operations.
enum { LEDGER_MAX_OPERATIONS = 8 };

// The order of the two snapshots that this file compares.
enum { ON_DISK, PUSHED, COMPARED };

char *mirror_path(const char *project, int number) {
    AUTO_FREE char *folder = caller_resolve(MIRRORS_FOLDER);
    if (number == 0)
        return string_format("%s/%s", folder, project);
    return string_format("%s/%s.%d", folder, project, number + 1);
}

// A history is known by its project's path. The ledger's is one at which there is nothing.
static char *ledger_name(const Mirror *mirror) {
    return string_format("%s" LEDGER_SUFFIX, mirror->path);
}

static bool open_ledger(const Mirror *mirror, History *ledger, Error *error) {
    AUTO_FREE char *name = ledger_name(mirror);
    if (!history_open(name, ledger, error))
        return false;
    ledger->retention = (Retention){.keep = 1, .max_bytes = INT64_MAX};
    return true;
}

// NULL if nothing has been pushed.
static Operation *last_sync(const History *ledger) {
    return ledger->count ? ledger->operations[ledger->count - 1] : NULL;
}

static bool refuse_busy(Error *error) {
    error_set(error, "the copy is in use");
    error->code = EBUSY;
    return false;
}

static bool find_or_make_folder(const char *path, bool create, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0) {
        if (!create)
            return refuse_busy(error);
        return caller_make_folders(path, error);
    }
    // A session may have shut the owner out, and then no later command could start there.
    if (S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU)
        chmod(path, (status.st_mode & 07777) | S_IRWXU);
    return true;
}

// The lock lies with the ledger, where no session can reach it.
static bool lock_mirror(Mirror *mirror, Error *error) {
    AUTO_FREE char *name = ledger_name(mirror);
    AUTO_FREE char *folder = history_folder(name);
    if (!caller_make_folders(folder, error))
        return false;
    AUTO_FREE char *path = string_format("%s/in-use", folder);
    mirror->lock = lock_open(AT_FDCWD, path, O_RDWR | O_CREAT, LOCK_EX | LOCK_NB, error);
    if (mirror->lock < 0 && error->code == EWOULDBLOCK)
        return refuse_busy(error);
    return mirror->lock >= 0;
}

bool mirror_take(const char *project, int number, bool create, Mirror *mirror, Error *error) {
    mirror_release(mirror);
    mirror->path = mirror_path(project, number);
    if (!find_or_make_folder(mirror->path, create, error))
        return false;
    if (!lock_mirror(mirror, error))
        return false;
    AUTO_HISTORY History ledger = {0};
    if (!open_ledger(mirror, &ledger, error))
        return false;
    const Operation *last = last_sync(&ledger);
    if (last) {
        snprintf(mirror->sync_id, sizeof mirror->sync_id, "%s", last->id);
        mirror->awaits_pull = last->state == STATE_INTERRUPTED;
    }
    return true;
}

// Opens the mirror as `top`, and makes ledger->latest a snapshot of it.
static bool take_snapshot(const Mirror *mirror, History *ledger, Opened *top, Error *error) {
    if (!opened_open(AT_FDCWD, mirror->path, S_IRWXU, top))
        return error_errno(error, "cannot open %s", mirror->path);
    WalkOptions options = {.mode = WALK_PROJECT, .previous = ledger->latest};
    return walk_folder(&ledger->store, top->fd, &options, &ledger->latest, NULL, error);
}

// Collects the changes that lead from what is on disk to what was pushed.
static Visit add_if_outdated(void *changes, const char *path, size_t depth, const Entry *entries, Error *error) {
    const Entry *on_disk = &entries[ON_DISK];
    const Entry *pushed = &entries[PUSHED];
    // A folder such as node_modules is never pushed. Keeping it spares each session from building it again.
    if ((on_disk->flags & ENTRY_REBUILDABLE) && pushed->kind == ENTRY_ABSENT)
        return VISIT_SKIP;
    if (!entry_same(on_disk, pushed))
        changes_add(changes, path, on_disk, pushed);
    return entry_is_folder(pushed) ? VISIT_ENTER : VISIT_SKIP;
}

// Collects the changes that lead from what was pushed to what is on disk.
static Visit add_if_changed(void *changes, const char *path, size_t depth, const Entry *entries, Error *error) {
    const Entry *on_disk = &entries[ON_DISK];
    const Entry *pushed = &entries[PUSHED];
    if ((on_disk->flags & ENTRY_REBUILDABLE) || on_disk->omitted)
        return VISIT_SKIP;
    if (!entry_same(on_disk, pushed))
        changes_add(changes, path, pushed, on_disk);
    return entry_is_folder(on_disk) ? VISIT_ENTER : VISIT_SKIP;
}

// A file that is not as it was pushed would be pulled as the session's own change, so any step left undone is an error.
static bool check_all_done(const Mirror *mirror, const Merge *merge, Error *error) {
    for (size_t i = 0; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        if (step->verdict > VERDICT_DO)
            return error_set(error, "cannot update %s (%s); remove %s there, and it will be sent afresh", step->path,
                             step->reason, mirror->path);
    }
    return true;
}

// One push. It overwrites and deletes files. Nothing is lost by that, since only a mirror that has been pulled is
// pushed to again, and what could not be pulled is moved aside.
typedef struct {
    Mirror *mirror;
    const char *sync_id;
    bool builds_on_last;
    int changeset;
    History ledger;
    Snapshot pushed;
    Opened top;
    Merge merge;
    Aside aside;
    Restore restore;
} Update;

static void update_free(Update *update) {
    restore_free(&update->restore);
    aside_free(&update->aside);
    merge_free(&update->merge);
    opened_close(&update->top);
    history_close(&update->ledger);
}

static bool read_pushed(Update *update, Error *error) {
    const Operation *last = last_sync(&update->ledger);
    Snapshot base = update->builds_on_last && last ? last->before : (Snapshot){0};
    AUTO_CHANGES ChangeList changes = {0};
    if (!changeset_unpack(update->changeset, &update->ledger.store, &changes, error))
        return false;
    return changes_patch(&update->ledger.store, &base, &changes, &update->pushed, error);
}

static bool plan_update(void *job, Error *error) {
    Update *update = job;
    History *ledger = &update->ledger;
    if (!open_ledger(update->mirror, ledger, error))
        return false;
    if (!read_pushed(update, error))
        return false;
    if (!take_snapshot(update->mirror, ledger, &update->top, error))
        return false;
    Snapshot compared[COMPARED] = {[ON_DISK] = ledger->latest, [PUSHED] = update->pushed};
    AUTO_CHANGES ChangeList changes = {0};
    if (!snapshot_visit(&ledger->store, compared, COMPARED, add_if_outdated, &changes, error))
        return false;
    MergeRequest request = {
        .from = ledger->latest,
        .now = ledger->latest,
        .project = update->top.fd,
        .paths = &(StringList){0},
        .draft = DRAFT_PREFIX,
        .force = true,
    };
    if (!changes_patch(&ledger->store, &request.now, &changes, &request.to, error))
        return false;
    update->restore = (Restore){&ledger->store, &update->merge, update->top.fd, DRAFT_PREFIX, &update->aside};
    return merge_compute(&ledger->store, &request, &update->merge, error);
}

static bool check_update(void *job, Error *error) {
    const Update *update = job;
    return check_all_done(update->mirror, &update->merge, error);
}

static bool save_update(void *job, Transaction *transaction, Error *error) {
    Update *update = job;
    if (!restore_save(&update->restore, transaction, error))
        return false;
    return check_all_done(update->mirror, &update->merge, error);
}

static bool act_on_update(void *job, Transaction *transaction, Error *error) {
    Update *update = job;
    if (!restore_act(&update->restore, error))
        return false;
    for (size_t i = 0; i < update->aside.moved.count; i++)
        output_notice("moved aside on the host, since it could not be fetched: %s", update->aside.moved.items[i]);
    return check_all_done(update->mirror, &update->merge, error);
}

static bool record_update(void *job, Error *error) {
    Update *update = job;
    History *ledger = &update->ledger;
    // No earlier sync can be pulled any more, so pruning may take them all.
    for (size_t i = 0; i < ledger->count; i++)
        ledger->operations[i]->state = STATE_ENDED;
    Operation *operation = history_add(ledger, OPERATION_REMOTE, "", &update->pushed);
    snprintf(operation->id, sizeof operation->id, "%s", update->sync_id);
    snprintf(update->mirror->sync_id, sizeof update->mirror->sync_id, "%s", update->sync_id);
    update->mirror->awaits_pull = true;
    return history_save(ledger, error);
}

bool mirror_update(Mirror *mirror, const char *sync_id, bool builds_on_last, int changeset, Error *error) {
    static const TransactionSteps steps = {
        .plan = plan_update, .check = check_update, .save = save_update, .act = act_on_update, .record = record_update};
    // The sync's ID is the client's word, so it names no folder.
    AUTO_FREE char *label = draft_unique_name("copy");
    AUTO(update_free)
    Update update = {.mirror = mirror,
                     .sync_id = sync_id,
                     .builds_on_last = builds_on_last,
                     .changeset = changeset,
                     .top = {.fd = -1},
                     .aside = {.project = mirror->path, .label = label}};
    if (!transaction_run(&steps, &update, NULL, error))
        return false;
    if (update.ledger.count < LEDGER_MAX_OPERATIONS)
        return true;
    return retention_prune(&update.ledger, true, error);
}

bool mirror_pack(const Mirror *mirror, int changeset, Error *error) {
    AUTO_HISTORY History ledger = {0};
    if (!open_ledger(mirror, &ledger, error))
        return false;
    if (!last_sync(&ledger))
        return error_set(error, "the copy's ledger is gone");
    AUTO_OPENED Opened top = {.fd = -1};
    if (!take_snapshot(mirror, &ledger, &top, error))
        return false;
    if (!history_save(&ledger, error))
        return false;
    Snapshot compared[COMPARED] = {[ON_DISK] = ledger.latest, [PUSHED] = last_sync(&ledger)->before};
    AUTO_CHANGES ChangeList changes = {0};
    if (!snapshot_visit(&ledger.store, compared, COMPARED, add_if_changed, &changes, error))
        return false;
    return changeset_pack(&ledger.store, &changes, changeset, error);
}

bool mirror_mark_pulled(Mirror *mirror, Error *error) {
    AUTO_HISTORY History ledger = {0};
    if (!open_ledger(mirror, &ledger, error))
        return false;
    Operation *last = last_sync(&ledger);
    if (last)
        last->state = STATE_ENDED;
    mirror->awaits_pull = false;
    return history_save(&ledger, error);
}

typedef struct {
    const Mirror *mirror;
    History ledger;
} Removal;

static bool check_removal(void *job, Error *error) {
    Removal *removal = job;
    AUTO_FREE char *name = ledger_name(removal->mirror);
    if (!forget_check(name, &removal->ledger, error))
        return false;
    return transaction_check_removable(removal->mirror->path, error);
}

static bool act_on_removal(void *job, Transaction *transaction, Error *error) {
    Removal *removal = job;
    // The ledger goes last. If this is cut short, it still says that what is left may be deleted.
    if (!transaction_remove(transaction, removal->mirror->path, error))
        return false;
    if (!transaction_sync(transaction, error))
        return false;
    return forget_history(&removal->ledger, transaction, error);
}

bool mirror_remove(const Mirror *mirror, Error *error) {
    static const TransactionSteps steps = {.check = check_removal, .act = act_on_removal};
    Removal removal = {.mirror = mirror};
    bool is_removed = transaction_run(&steps, &removal, NULL, error);
    history_close(&removal.ledger);
    return is_removed;
}

static bool remove_if_pulled(const char *name, Error *error) {
    AUTO_MIRROR Mirror mirror = NO_MIRROR;
    // `name` has the mirror's number in it already.
    bool is_taken = mirror_take(name, 0, false, &mirror, error);
    // With an empty ledger, as after an earlier purge, nothing says that it is safe to delete.
    bool is_pulled = is_taken && mirror.sync_id[0] && !mirror.awaits_pull;
    if (is_pulled)
        return mirror_remove(&mirror, error);
    output_notice("%s stays, since it may hold changes that were never fetched", mirror.path);
    return true;
}

bool mirrors_remove(Error *error) {
    AUTO_FREE char *folder = caller_resolve(MIRRORS_FOLDER);
    AUTO_FOLDER DIR *listing = opendir(folder);
    for (const char *name = folder_next(listing); name; name = folder_next(listing))
        if (!remove_if_pulled(name, error))
            return false;
    // The folder and its parent go only if they are empty.
    if (rmdir(folder) != 0)
        return true;
    path_go_up(folder);
    rmdir(folder);
    return true;
}

void mirror_release(Mirror *mirror) {
    free(mirror->path);
    descriptor_close(&mirror->lock);
    *mirror = NO_MIRROR;
}
