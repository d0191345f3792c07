#include "cli/snapshot/apply.h"

#include <signal.h>
#include <stdlib.h>

#include "cli/client/audit_report.h"
#include "cli/snapshot/preview.h"
#include "cli/snapshot/restore.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/select.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/status.h"

// One undo or apply.
typedef struct {
    const Arguments *arguments;
    History *history;
    OperationKind kind;
    uint64_t subject_number;
    Operation *subject; // what is undone or applied; looked up again whenever the history has been closed
    StringList paths;
    char *draft_name;
    bool refills; // an undo into an empty project
    MergeRequest request;
    Merge merge;
} Apply;

static void apply_free(Apply *apply) {
    list_free(&apply->paths);
    free(apply->draft_name);
    descriptor_close(&apply->request.project);
    merge_free(&apply->merge);
}

static const char *verb(const Apply *apply) {
    return apply->kind == OPERATION_APPLY ? "apply" : "undo";
}

// The latest attempt on the same subject, if it was cut short.
static Operation *find_interrupted_attempt(const Apply *apply) {
    for (size_t i = apply->history->count; i-- > 0;) {
        Operation *operation = apply->history->operations[i];
        if (operation->subject == apply->subject_number)
            return operation->state == STATE_INTERRUPTED ? operation : NULL;
    }
    return NULL;
}

// Saves the project as it is now, so that whatever is overwritten can be given back.
static bool snapshot_project(Apply *apply, Entry *top, Error *error) {
    History *history = apply->history;
    if (!history_snapshot(history, apply->request.project, &apply->request.now, NULL, error))
        return false;
    if (!history_save(history, error))
        return false;
    return snapshot_find(&history->store, &apply->request.now, ".", top, error);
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
    request->is_resumed = earlier != NULL;
    request->from = request->is_apply ? apply->subject->before : apply->subject->after;
    request->to = request->is_apply ? apply->subject->after : apply->subject->before;
    // An empty project has no later edits to keep, whoever emptied it. So the undo starts from an empty snapshot, and
    // brings every file back.
    bool was_empty = hash_is_empty(&top.hash) || (earlier && earlier->refills);
    apply->refills = !request->is_apply && was_empty;
    if (apply->refills) {
        top.hash = (Hash){0};
        if (!snapshot_from_top(&history->store, &top, &request->from, error))
            return false;
    }
    merge_free(&apply->merge);
    return merge_compute(&history->store, request, &apply->merge, error);
}

// What the person agrees to: which paths change, and which of them for good.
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

// An undo always asks. An apply asks only before what cannot be undone, or would have been held back but for a flag.
static bool must_ask(const Apply *apply) {
    if (arguments_has(apply->arguments, "yes"))
        return false;
    if (apply->kind == OPERATION_UNDO || apply->request.force || apply->request.takes_flagged)
        return true;
    for (const MergeStep *step = apply->merge.steps; step < apply->merge.steps + apply->merge.count; step++)
        if (step->verdict == VERDICT_DO && merge_is_final(step))
            return true;
    return false;
}

// The history is closed while the person decides, so anything may change. The merge is therefore computed again, and
// goes ahead only if it is still the one that was shown.
static bool ask(Apply *apply, Error *error) {
    Hash shown = digest_merge(&apply->merge);
    AUTO_FREE char *project = string_copy(apply->history->project);
    history_close(apply->history);
    if (!output_confirm(apply->arguments, error, "Go ahead with this %s?", verb(apply)))
        return false;
    if (!history_open(project, apply->history, error))
        return false;
    if (!compute_merge(apply, error))
        return false;
    Hash current = digest_merge(&apply->merge);
    if (!hash_equal(&shown, &current))
        return error_set(error, "the project changed while you were deciding, so nothing was done; run this again");
    return true;
}

static bool restore_and_snapshot(Apply *apply, Operation *operation, Error *error) {
    if (!restore_run(&apply->history->store, &apply->merge, apply->request.project, apply->draft_name, error))
        return false;
    return history_snapshot(apply->history, apply->request.project, &operation->after, NULL, error);
}

// Returns the new operation, or NULL on failure.
static Operation *change_project(Apply *apply, Error *error) {
    History *history = apply->history;
    // Checking and restoring can each give up on more steps, which the person is then told of.
    size_t lost_shown = merge_count(&apply->merge, VERDICT_LOST);
    size_t conflicts_shown = merge_count(&apply->merge, VERDICT_CONFLICT);
    if (!restore_check(&history->store, &apply->merge, apply->request.force, error))
        return NULL;
    if (merge_count(&apply->merge, VERDICT_LOST) > lost_shown)
        preview_print_verdict(&apply->merge, VERDICT_LOST, apply->request.is_apply);
    // The operation is saved, as interrupted, before the first file is touched. After a crash it can be finished or
    // undone.
    AUTO_FREE char *command = string_format("%s %s", verb(apply), apply->subject->id);
    Operation *operation = history_add(history, apply->kind, command, &apply->request.now);
    operation->subject = apply->subject_number;
    operation->refills = apply->refills;
    if (!history_save(history, error))
        return NULL;
    if (!restore_and_snapshot(apply, operation, error)) {
        error_set(error, "%s. Nothing is lost; to finish, run again: sandvault %s", error->message, command);
        return NULL;
    }
    if (merge_count(&apply->merge, VERDICT_CONFLICT) > conflicts_shown)
        preview_print_verdict(&apply->merge, VERDICT_CONFLICT, apply->request.is_apply);
    operation->state = STATE_ENDED;
    return operation;
}

// `operation` is NULL if there was nothing to do.
static void report_outcome(const Apply *apply, const Operation *operation) {
    if (!operation) {
        output_line(stdout, COLOUR_NONE, "Nothing %sto %s.", apply->merge.count > 1 ? "more " : "", verb(apply));
        return;
    }
    output_line(stdout, COLOUR_NONE, "Done. To take this %s back: sandvault undo %s", verb(apply), operation->id);
    size_t files = preview_count_files(&apply->merge);
    size_t conflicts = merge_count(&apply->merge, VERDICT_CONFLICT);
    audit_report(apply->kind == OPERATION_APPLY ? AUDIT_APPLY : AUDIT_UNDO, apply->subject->id, apply->history->project,
                 json_pack("{sI sI}", "files", (json_int_t)files, "conflicts", (json_int_t)conflicts));
}

static bool leaves_changes_pending(const Merge *merge) {
    return merge_count(merge, VERDICT_CONFLICT) || merge_count(merge, VERDICT_HELD) || merge_count(merge, VERDICT_KEPT);
}

static bool is_all_applied(Apply *apply) {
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
    if (apply->subject->state == STATE_INTERRUPTED)
        output_line(stdout, COLOUR_YELLOW,
                    "It was cut short, so what changed up to the next snapshot counts as its work.");
    for (Verdict verdict = VERDICT_DO; verdict < VERDICT_COUNT; verdict++)
        preview_print_verdict(&apply->merge, verdict, apply->request.is_apply);
    fflush(stdout);
}

// All that a dry run leaves out.
static bool carry_out(Apply *apply, Error *error) {
    const Operation *operation = NULL;
    if (merge_count(&apply->merge, VERDICT_DO)) {
        if (must_ask(apply) && !ask(apply, error))
            return false;
        operation = change_project(apply, error);
        if (!operation)
            return false;
    }
    // If an interrupted attempt is still the latest, it was cut short after its last step, and so is complete.
    Operation *earlier = find_interrupted_attempt(apply);
    if (earlier && apply->paths.count == 0)
        earlier->state = STATE_ENDED;
    if (apply->kind == OPERATION_APPLY && is_all_applied(apply))
        apply->subject->state = STATE_APPLIED;
    if (!history_save(apply->history, error))
        return false;
    report_outcome(apply, operation);
    if (!retention_prune(apply->history, false, error))
        output_notice("cannot prune old snapshots: %s", error->message);
    return true;
}

static int run(Apply *apply, Error *error) {
    if (!select_paths(apply->arguments, apply->history->project, &apply->paths, error))
        return COMMAND_FAILED;
    apply->request.project = select_open_project(apply->history, error);
    if (apply->request.project < 0)
        return COMMAND_FAILED;
    if (!compute_merge(apply, error))
        return COMMAND_FAILED;
    print_preview(apply);
    bool is_dry_run = arguments_has(apply->arguments, "dry-run");
    if (!is_dry_run && !carry_out(apply, error))
        return COMMAND_FAILED;
    return merge_count(&apply->merge, VERDICT_CONFLICT) ? STATUS_NO : 0;
}

int apply_run(const Arguments *arguments, History *history, OperationKind kind, uint64_t subject, Error *error) {
    AUTO(apply_free)
    Apply apply = {.arguments = arguments, .history = history, .kind = kind, .subject_number = subject};
    // The draft is named after the subject's last snapshot. Every attempt then uses the same name, and clears up after
    // the one before. And the session cannot have made a file of that name, which would have changed the snapshot.
    const Snapshot *after = &history_find_number(history, subject)->after;
    apply.draft_name = string_format(".sandvault-draft-%.16s", hash_to_text(after, (char[HASH_TEXT_BYTES]){0}));
    apply.request = (MergeRequest){.project = -1,
                                   .paths = &apply.paths,
                                   .draft = apply.draft_name,
                                   .force = arguments_has(arguments, "force"),
                                   .takes_flagged = arguments_has(arguments, "flagged")};
    // A limit on file size must fail a write, and not kill us half way.
    signal(SIGXFSZ, SIG_IGN);
    int status = run(&apply, error);
    // So that an object found damaged stays forgotten.
    if (status == COMMAND_FAILED && history->project)
        objects_commit(&history->store, &(Error){0});
    return status;
}
