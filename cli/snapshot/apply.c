#include "cli/snapshot/apply.h"

#include <signal.h>
#include <stdlib.h>

#include "cli/client/audit_report.h"
#include "cli/snapshot/changes.h"
#include "cli/snapshot/job.h"
#include "cli/snapshot/overlap.h"
#include "cli/snapshot/preview.h"
#include "cli/snapshot/reserve.h"
#include "cli/snapshot/restore.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/select.h"
#include "cli/snapshot/strict.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"

// One undo or apply.
typedef struct {
    const Arguments *arguments;
    History *history; // closed while the person is asked
    char *project;
    OperationKind kind;
    uint64_t subject_number;
    Operation *subject; // what is undone or applied; looked up again whenever the history has been closed
    StringList paths;
    char *draft_name;
    bool refills; // an undo into an empty project
    MergeRequest request;
    Merge merge;
    StrictReport strict;
    bool is_shown;
    Hash shown; // the digest of the plan that the person saw
    size_t conflicts_shown;
    Operation *part; // this run in the history; NULL if it has nothing to do
    char *label;
    StringList earlier_labels; // of the undos and applies that have left something aside
    Aside aside;
    Restore restore;
} Apply;

static void apply_free(Apply *apply) {
    restore_free(&apply->restore);
    aside_free(&apply->aside);
    list_free(&apply->earlier_labels);
    free(apply->label);
    free(apply->project);
    list_free(&apply->paths);
    free(apply->draft_name);
    descriptor_close(&apply->request.project);
    merge_free(&apply->merge);
    strict_report_free(&apply->strict);
}

static const char *verb(const Apply *apply) {
    return apply->kind == OPERATION_APPLY ? "apply" : "undo";
}

// The newest part of this job that was cut short, unless a later run has finished its work.
static Operation *find_interrupted_attempt(const Apply *apply) {
    const Operation *last = job_find_open(apply->history, apply->subject_number);
    for (size_t i = apply->history->count; last && i-- > 0;) {
        Operation *part = apply->history->operations[i];
        if (part->job == last->job && part->state == STATE_INTERRUPTED)
            return part;
    }
    return NULL;
}

// Saves the project as it is now, so that whatever is overwritten can be given back.
static bool snapshot_project(Apply *apply, Entry *top, Error *error) {
    History *history = apply->history;
    if (!history_snapshot_anyhow(history, apply->request.project, &apply->request.now, error))
        return false;
    if (!history_save(history, error))
        return false;
    // Merging a repository takes a scratch copy of its refs. Only now, or the snapshot might have used the room up.
    reserve_release_if_short();
    return snapshot_find(&history->store, &apply->request.now, ".", top, error);
}

static void find_what_lies_aside(Apply *apply) {
    list_free(&apply->earlier_labels);
    for (size_t i = apply->history->count; i-- > 0;) {
        const Operation *operation = apply->history->operations[i];
        AUTO_FREE char *label = operation_label(operation);
        if (operation->subject && aside_has_label(&apply->aside, label))
            list_add(&apply->earlier_labels, label);
    }
    apply->aside.others = &apply->earlier_labels;
    apply->request.aside = &apply->aside;
}

static bool compute_merge(Apply *apply, Error *error) {
    History *history = apply->history;
    MergeRequest *request = &apply->request;
    apply->subject = history_find_number(history, apply->subject_number);
    if (!apply->subject)
        return error_set(error, "the snapshot has been removed meanwhile");
    Entry top = {0};
    if (!snapshot_project(apply, &top, error))
        return error_wrap(error, "cannot take a snapshot first, so nothing was changed");
    const Operation *earlier = find_interrupted_attempt(apply);
    request->is_apply = apply->kind == OPERATION_APPLY;
    request->is_overlay = apply->subject->kind == OPERATION_OVERLAY;
    request->undoes_merge = apply->subject->subject != 0;
    find_what_lies_aside(apply);
    request->id = apply->subject->id;
    request->setting = (RiskSetting){.project = history->project, .on_path = &apply->subject->on_path};
    request->is_resumed = earlier != NULL;
    Snapshot before, after;
    if (!job_snapshots(history, apply->subject_number, request, &before, &after, error))
        return false;
    request->from = request->is_apply ? before : after;
    request->to = request->is_apply ? after : before;
    // An empty project has no later edits to keep, whoever emptied it. So the undo starts from an empty snapshot, and
    // brings every file back.
    bool was_empty = hash_is_empty(&top.hash) || (earlier && earlier->refills);
    apply->refills = !request->is_apply && was_empty;
    if (apply->refills) {
        top.hash = (Hash){0};
        if (!snapshot_from_top(&history->store, &top, &request->from, error))
            return false;
    }
    if (request->is_apply && !strict_prepare(history, apply->subject, request, &apply->strict, error))
        return false;
    merge_free(&apply->merge);
    return merge_compute(&history->store, request, &apply->merge, error);
}

// What the person agrees to: which paths change, and which of them are moved aside.
static Hash digest_merge(const Merge *merge) {
    AUTO_BUFFER Buffer bytes = {0};
    for (const MergeStep *step = merge->steps; step < merge->steps + merge->count; step++) {
        if (step->verdict == VERDICT_DO) {
            buffer_append(&bytes, step->path, strlen(step->path) + 1);
            buffer_append(&bytes, &(bool){merge_is_final(step)}, sizeof(bool));
        }
    }
    return hash_of(bytes.data, bytes.length);
}

// An undo always asks. An apply asks only before it replaces what no snapshot has, or with a flag that overrides.
static bool must_ask(const Apply *apply) {
    if (merge_count(&apply->merge, VERDICT_DO) == 0)
        return false;
    if (apply->kind == OPERATION_UNDO || apply->request.force || apply->request.takes_flagged)
        return true;
    for (const MergeStep *step = apply->merge.steps; step < apply->merge.steps + apply->merge.count; step++)
        if (step->verdict == VERDICT_DO && merge_is_final(step))
            return true;
    return false;
}

static bool leaves_changes_pending(const Merge *merge) {
    return merge_count(merge, VERDICT_CONFLICT) || merge_count(merge, VERDICT_HELD) || merge_count(merge, VERDICT_KEPT);
}

static bool is_all_applied(Apply *apply) {
    if (apply->strict.pending.count)
        return false;
    if (apply->paths.count == 0)
        return !leaves_changes_pending(&apply->merge);
    // Only some paths were asked for, so see what an apply of all of them would still do.
    MergeRequest request = apply->request;
    request.paths = &(StringList){0};
    request.now = apply->history->latest;
    AUTO_MERGE Merge rest = {0};
    if (!merge_compute(&apply->history->store, &request, &rest, &(Error){0}))
        return false;
    return merge_count(&rest, VERDICT_DO) == 0 && !leaves_changes_pending(&rest);
}

static void print_preview(const Apply *apply) {
    output_line(stdout, COLOUR_BOLD, "%s of %s (%s) in %s", apply->kind == OPERATION_APPLY ? "Apply" : "Undo",
                apply->subject->id, apply->subject->command, apply->history->project);
    if (apply->subject->state == STATE_INTERRUPTED && !apply->subject->subject)
        output_line(stdout, COLOUR_YELLOW,
                    "It was cut short, so what changed up to the next snapshot counts as its work.");
    overlap_print(apply->history, apply->subject);
    for (Verdict verdict = VERDICT_DO; verdict < VERDICT_COUNT; verdict++)
        preview_print_verdict(&apply->merge, verdict, apply->request.is_apply);
    strict_report_print(&apply->strict, &apply->paths, apply->subject->id);
}

static bool plan(void *job, Error *error) {
    Apply *apply = job;
    if (!apply->history->project && !history_open(apply->project, apply->history, error))
        return false;
    if (!compute_merge(apply, error))
        return false;
    if (!apply->is_shown)
        print_preview(apply);
    return true;
}

static bool check(void *job, Error *error) {
    Apply *apply = job;
    Hash digest = digest_merge(&apply->merge);
    if (apply->is_shown && !hash_equal(&apply->shown, &digest))
        return error_set(error, "the project changed while you were deciding, so nothing was done; run this again");
    size_t lost = merge_count(&apply->merge, VERDICT_LOST);
    if (!restore_check(&apply->restore, apply->request.force, error))
        return false;
    if (!apply->is_shown && merge_count(&apply->merge, VERDICT_LOST) > lost)
        preview_print_verdict(&apply->merge, VERDICT_LOST, apply->request.is_apply);
    apply->shown = digest;
    apply->is_shown = true;
    apply->conflicts_shown = merge_count(&apply->merge, VERDICT_CONFLICT);
    return true;
}

static char *question(void *job) {
    return must_ask(job) ? string_format("Go ahead with this %s?", verb(job)) : NULL;
}

static void unlock(void *job) {
    history_close(((Apply *)job)->history);
}

// The project as it will be, so that after a crash our work can be told from the person's.
static bool snapshot_plan(const Apply *apply, Snapshot *planned, Error *error) {
    AUTO_CHANGES ChangeList changes = {0};
    for (const MergeStep *step = apply->merge.steps; step < apply->merge.steps + apply->merge.count; step++)
        if (step->verdict == VERDICT_DO)
            changes_add(&changes, step->path, NULL, &step->to);
    return changes_patch(&apply->history->store, &apply->request.now, &changes, planned, error);
}

// The operation is saved, as interrupted, before the first draft is written. After a crash it can be finished or
// undone.
static bool save(void *job, Transaction *transaction, Error *error) {
    Apply *apply = job;
    if (merge_count(&apply->merge, VERDICT_DO) == 0)
        return true;
    Snapshot planned;
    if (!snapshot_plan(apply, &planned, error))
        return error_wrap(error, "nothing was changed");
    apply->part = job_add_part(apply->history, apply->kind, apply->subject, &apply->request.now);
    apply->part->plan = planned;
    apply->part->is_by_paths = apply->paths.count > 0;
    apply->part->refills = apply->refills;
    apply->label = operation_label(apply->part);
    apply->aside.label = apply->label;
    if (!history_save(apply->history, error))
        return error_wrap(error, "nothing was changed");
    if (!restore_save(&apply->restore, transaction, error))
        return error_wrap(error, "nothing was changed");
    return true;
}

static void abandon(void *job) {
    Apply *apply = job;
    restore_free(&apply->restore);
    if (apply->part && history_remove(apply->history, TAKE(apply->part), &(Error){0}))
        history_save(apply->history, &(Error){0});
}

static void print_aside(const Apply *apply) {
    AUTO_LIST StringList paths = {0};
    aside_list(&apply->aside, &paths);
    if (paths.count)
        output_line(stdout, COLOUR_YELLOW, "Moved aside, since no snapshot has them (delete them when you are sure):");
    // An apply in a node_modules may set aside thousands of files.
    enum { MAX_SHOWN = 10 };
    for (size_t i = 0; i < paths.count && i < MAX_SHOWN; i++)
        output_line(stdout, COLOUR_NONE, "  %s", paths.items[i]);
    if (paths.count > MAX_SHOWN)
        output_line(stdout, COLOUR_NONE, "  ... and %zu more, below %s/", paths.count - MAX_SHOWN, apply->label);
}

static bool act(void *job, Transaction *transaction, Error *error) {
    Apply *apply = job;
    if (!apply->part)
        return true;
    bool is_done = restore_act(&apply->restore, error);
    restore_free(&apply->restore);
    print_aside(apply);
    if (!is_done)
        return error_set(error, "%s. Nothing is lost; to finish, run again: sandvault %s", error->message,
                         apply->part->command);
    if (merge_count(&apply->merge, VERDICT_CONFLICT) > apply->conflicts_shown)
        preview_print_verdict(&apply->merge, VERDICT_CONFLICT, apply->request.is_apply);
    return true;
}

static bool record(void *job, Error *error) {
    Apply *apply = job;
    History *history = apply->history;
    if (apply->part) {
        if (!history_snapshot_anyhow(history, apply->request.project, &apply->part->after, error))
            return error_wrap(error, "the files are in place, but the history cannot say so yet");
        apply->part->state = STATE_ENDED;
        apply->part->plan = (Snapshot){0};
    }
    // Whatever earlier parts left undone has now been done. They keep their plans.
    for (Operation *earlier = NULL; apply->paths.count == 0 && (earlier = find_interrupted_attempt(apply));)
        earlier->state = STATE_ENDED;
    if (apply->kind == OPERATION_APPLY && is_all_applied(apply))
        apply->subject->state = STATE_APPLIED;
    if (!history_save(history, error))
        return false;
    if (apply->part)
        output_line(stdout, COLOUR_NONE, "Done. To take this %s back: sandvault undo %s", verb(apply), apply->part->id);
    else
        output_line(stdout, COLOUR_NONE, "Nothing %sto %s.", apply->merge.count > 1 ? "more " : "", verb(apply));
    return true;
}

// Prunes, closes the history, and tells the audit log.
static void conclude(Apply *apply) {
    bool has_acted = apply->part != NULL;
    AUTO_FREE char *subject = string_copy(apply->subject->id);
    Error error;
    if (!retention_prune(apply->history, false, &error))
        output_notice("cannot prune old snapshots: %s", error.message);
    history_close(apply->history);
    if (!has_acted)
        return;
    size_t files = preview_count_files(&apply->merge);
    size_t conflicts = merge_count(&apply->merge, VERDICT_CONFLICT);
    audit_report(apply->kind == OPERATION_APPLY ? AUDIT_APPLY : AUDIT_UNDO, subject, apply->project,
                 json_pack("{sI sI}", "files", (json_int_t)files, "conflicts", (json_int_t)conflicts));
}

static bool run(Apply *apply, Error *error) {
    static const TransactionSteps steps = {plan, check, question, unlock, save, abandon, act, record};
    if (!select_paths(apply->arguments, apply->project, &apply->paths, error))
        return false;
    apply->request.project = select_open_project(apply->history, error);
    if (apply->request.project < 0)
        return false;
    apply->restore =
        (Restore){&apply->history->store, &apply->merge, apply->request.project, apply->draft_name, &apply->aside};
    if (arguments_has(apply->arguments, "dry-run"))
        return plan(apply, error);
    if (!transaction_run(&steps, apply, apply->arguments, error))
        return false;
    conclude(apply);
    return true;
}

int apply_run(const Arguments *arguments, History *history, OperationKind kind, uint64_t subject, Error *error) {
    AUTO(apply_free)
    Apply apply = {.arguments = arguments, .history = history, .kind = kind, .subject_number = subject};
    apply.project = string_copy(history->project);
    apply.aside = (Aside){.project = apply.project};
    // The draft is named after the subject's last snapshot. Every attempt then uses the same name, and clears up after
    // the one before. And the session cannot have made a file of that name, which would have changed the snapshot.
    const Snapshot *after = &history_find_number(history, subject)->after;
    apply.draft_name = string_format(DRAFT_PREFIX "-%.16s", hash_to_text(after, (char[HASH_TEXT_BYTES]){0}));
    apply.request = (MergeRequest){.project = -1,
                                   .paths = &apply.paths,
                                   .draft = apply.draft_name,
                                   .force = arguments_has(arguments, "force"),
                                   .takes_flagged = arguments_has(arguments, "flagged")};
    // A limit on file size must fail a write, and not kill us half way.
    signal(SIGXFSZ, SIG_IGN);
    bool is_done = run(&apply, error);
    reserve_keep(0);
    if (is_done) {
        bool is_unchecked = strict_report_has_pending(&apply.strict, &apply.paths);
        return merge_count(&apply.merge, VERDICT_CONFLICT) || is_unchecked ? STATUS_NO : 0;
    }
    // So that an object found damaged stays forgotten.
    if (history->project)
        objects_commit(&history->store, &(Error){0});
    return COMMAND_FAILED;
}
