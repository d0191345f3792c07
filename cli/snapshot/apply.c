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

typedef struct {
    const Arguments *arguments;
    History *history;
    OperationKind kind;
    uint64_t number;
    Operation *subject;
    StringList paths;
    char *draft;
    bool refills;
    MergeRequest request;
    Merge plan;
} Carry;

static void carry_free(Carry *carry) {
    list_free(&carry->paths);
    free(carry->draft);
    descriptor_close(&carry->request.project);
    merge_free(&carry->plan);
}

static const char *verb(const Carry *carry) {
    return carry->kind == OPERATION_APPLY ? "apply" : "undo";
}

static Operation *find_cut_short(const Carry *carry) {
    for (size_t i = carry->history->count; i-- > 0;) {
        Operation *record = carry->history->operations[i];
        if (record->subject == carry->number)
            return record->state == STATE_INTERRUPTED ? record : NULL;
    }
    return NULL;
}

static bool make_plan(Carry *carry, Error *error) {
    History *history = carry->history;
    MergeRequest *request = &carry->request;
    if (!(carry->subject = history_find_number(history, carry->number)))
        return error_set(error, "the snapshot has been removed meanwhile");
    Entry top;
    if (!history_snapshot(history, request->project, &request->now, NULL, error) || !history_save(history, error) ||
        !snapshot_find(&history->store, &request->now, ".", &top, error))
        return error_wrap(error, "cannot take a snapshot first, so nothing was changed");
    const Operation *earlier = find_cut_short(carry);
    request->is_apply = carry->kind == OPERATION_APPLY;
    request->is_resumed = earlier != NULL;
    request->from = request->is_apply ? carry->subject->before : carry->subject->after;
    request->to = request->is_apply ? carry->subject->after : carry->subject->before;
    // In an empty folder there are no later edits to keep, whoever emptied it.
    carry->refills = !request->is_apply && (hash_is_empty(&top.hash) || (earlier && earlier->refills));
    top.hash = (Hash){0};
    if (carry->refills && !snapshot_from_top(&history->store, &top, &request->from, error))
        return false;
    merge_free(&carry->plan);
    return merge_compute(&history->store, request, &carry->plan, error);
}

static Hash digest_plan(const Merge *plan) {
    AUTO_BUFFER Buffer bytes = {0};
    for (const MergeStep *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (step->verdict == VERDICT_DO) {
            buffer_append(&bytes, step->path, strlen(step->path) + 1);
            buffer_append(&bytes, &(bool){merge_is_final(step)}, sizeof(bool));
        }
    }
    return hash_of(bytes.data, bytes.length);
}

// An apply can be undone, so it asks only before what cannot be, or what was held back for a reason.
static bool must_ask(const Carry *carry) {
    bool is_grave = carry->kind == OPERATION_UNDO || carry->request.force || carry->request.takes_flagged;
    for (const MergeStep *step = carry->plan.steps; step < carry->plan.steps + carry->plan.count; step++)
        is_grave |= step->verdict == VERDICT_DO && merge_is_final(step);
    return is_grave && !arguments_has(carry->arguments, "yes");
}

static bool ask(Carry *carry, Error *error) {
    Hash shown = digest_plan(&carry->plan);
    AUTO_FREE char *project = string_copy(carry->history->project);
    history_close(carry->history);
    if (!output_confirm(carry->arguments, error, "Go ahead with this %s?", verb(carry)) ||
        !history_open(project, carry->history, error) || !make_plan(carry, error))
        return false;
    Hash current = digest_plan(&carry->plan);
    return hash_equal(&shown, &current) ||
           error_set(error, "the project changed while you were deciding, so nothing was done; run this again");
}

static Operation *carry_out(Carry *carry, Error *error) {
    History *history = carry->history;
    size_t lost = merge_count(&carry->plan, VERDICT_LOST), conflicts = merge_count(&carry->plan, VERDICT_CONFLICT);
    if (!restore_check(&history->store, &carry->plan, carry->request.force, error))
        return NULL;
    if (merge_count(&carry->plan, VERDICT_LOST) > lost)
        preview_print_verdict(&carry->plan, VERDICT_LOST, carry->request.is_apply);
    AUTO_FREE char *command = string_format("%s %s", verb(carry), carry->subject->id);
    Operation *record = history_add(history, carry->kind, command, &carry->request.now);
    record->subject = carry->number;
    record->refills = carry->refills;
    if (!history_save(history, error))
        return NULL;
    if (!restore_run(&history->store, &carry->plan, carry->request.project, carry->draft, error) ||
        !history_snapshot(history, carry->request.project, &record->after, NULL, error)) {
        error_set(error, "%s. Nothing is lost; to finish, run again: sandvault %s", error->message, command);
        return NULL;
    }
    if (merge_count(&carry->plan, VERDICT_CONFLICT) > conflicts)
        preview_print_verdict(&carry->plan, VERDICT_CONFLICT, carry->request.is_apply);
    record->state = STATE_ENDED;
    return record;
}

static void tell(const Carry *carry, const Operation *record) {
    size_t files = preview_count_files(&carry->plan), conflicts = merge_count(&carry->plan, VERDICT_CONFLICT);
    if (!record) {
        output_line(stdout, COLOUR_NONE, "Nothing %sto %s.", carry->plan.count > 1 ? "more " : "", verb(carry));
        return;
    }
    output_line(stdout, COLOUR_NONE, "Done. To take this %s back: sandvault undo %s", verb(carry), record->id);
    audit_report(carry->kind == OPERATION_APPLY ? AUDIT_APPLY : AUDIT_UNDO, carry->subject->id, carry->history->project,
                 json_pack("{sI sI}", "files", (json_int_t)files, "conflicts", (json_int_t)conflicts));
}

// Whether an apply of only some paths has left none out.
static bool is_all_applied(Carry *carry) {
    MergeRequest request = carry->request;
    request.paths = &(StringList){0};
    request.now = carry->history->latest;
    AUTO_MERGE Merge rest = {0};
    const Merge *plan = carry->paths.count ? &rest : &carry->plan;
    if (carry->paths.count &&
        (!merge_compute(&carry->history->store, &request, &rest, &(Error){0}) || merge_count(&rest, VERDICT_DO)))
        return false;
    return !merge_count(plan, VERDICT_CONFLICT) && !merge_count(plan, VERDICT_HELD) && !merge_count(plan, VERDICT_KEPT);
}

static int run(Carry *carry, Error *error) {
    if (!select_paths(carry->arguments, carry->history->project, &carry->paths, error) ||
        (carry->request.project = select_open_project(carry->history, error)) < 0 || !make_plan(carry, error))
        return COMMAND_FAILED;
    output_line(stdout, COLOUR_BOLD, "%s of %s (%s) in %s", carry->kind == OPERATION_APPLY ? "Apply" : "Undo",
                carry->subject->id, carry->subject->command, carry->history->project);
    if (carry->subject->state == STATE_INTERRUPTED)
        output_line(stdout, COLOUR_YELLOW,
                    "It was cut short, so what changed up to the next snapshot counts as its work.");
    for (Verdict verdict = VERDICT_DO; verdict < VERDICT_COUNT; verdict++)
        preview_print_verdict(&carry->plan, verdict, carry->request.is_apply);
    fflush(stdout);
    const Operation *record = NULL;
    if (!arguments_has(carry->arguments, "dry-run")) {
        if (merge_count(&carry->plan, VERDICT_DO) &&
            ((must_ask(carry) && !ask(carry, error)) || !(record = carry_out(carry, error))))
            return COMMAND_FAILED;
        // It was cut short after its last step.
        Operation *earlier = carry->paths.count ? NULL : find_cut_short(carry);
        if (earlier)
            earlier->state = STATE_ENDED;
        if (carry->kind == OPERATION_APPLY && is_all_applied(carry))
            carry->subject->state = STATE_APPLIED;
        if (!history_save(carry->history, error))
            return COMMAND_FAILED;
        tell(carry, record);
        if (!retention_prune(carry->history, false, error))
            output_notice("cannot prune old snapshots: %s", error->message);
    }
    return merge_count(&carry->plan, VERDICT_CONFLICT) ? STATUS_NO : 0;
}

int apply_run(const Arguments *arguments, History *history, OperationKind kind, uint64_t subject, Error *error) {
    AUTO(carry_free) Carry carry = {arguments, history, kind, subject};
    // The same for every attempt, so that the next one clears up after this one, and not one that the session could
    // have known and taken.
    const Snapshot *after = &history_find_number(history, subject)->after;
    carry.draft = string_format(".sandvault-draft-%.16s", hash_to_text(after, (char[HASH_TEXT_BYTES]){0}));
    carry.request = (MergeRequest){.project = -1,
                                   .paths = &carry.paths,
                                   .draft = carry.draft,
                                   .force = arguments_has(arguments, "force"),
                                   .takes_flagged = arguments_has(arguments, "flagged")};
    signal(SIGXFSZ, SIG_IGN);
    int status = run(&carry, error);
    // So that an object found damaged stays forgotten.
    if (status == COMMAND_FAILED && history->project)
        objects_commit(&history->store, &(Error){0});
    return status;
}
