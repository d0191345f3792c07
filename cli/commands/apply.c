// `apply` and `discard`, the two ends of a pending change.
#include "cli/snapshot/apply.h"

#include <stdlib.h>

#include "cli/client/audit_report.h"
#include "cli/fs/agent_paths.h"
#include "cli/fs/transaction.h"
#include "cli/snapshot/retention.h"
#include "cli/snapshot/select.h"
#include "cli/ui/output.h"

static bool is_waiting(const Operation *operation) {
    return operation->state == STATE_PENDING || (operation->state == STATE_INTERRUPTED && operation->view) ||
           operation_is_away(operation);
}

static bool check_deferred(const Operation *operation, Error *error) {
    if (!operation_is_deferred(operation))
        return error_set(error, "%s changed the project in place; to take that back: sandvault undo %s", operation->id,
                         operation->id);
    if (operation->state == STATE_RUNNING)
        return error_set(error, "session %s is still running; end it first: sandvault stop %s", operation->id,
                         operation->id);
    return true;
}

static int run_apply(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!select_history(arguments, &history, error))
        return COMMAND_FAILED;
    history_weigh(&history);
    const Operation *last = history_newest(&history, operation_is_deferred);
    bool has_waiting = history_newest(&history, is_waiting);
    if (!arguments->words.count && !has_waiting && last && last->state != STATE_RUNNING) {
        output_line(stdout, COLOUR_NONE, "Nothing to apply: session %s %s.", last->id,
                    last->state == STATE_APPLIED ? "has been applied" : "left no changes");
        return 0;
    }
    const Operation *operation = select_operation(arguments, &history, has_waiting ? is_waiting : operation_is_deferred,
                                                  "no changes are pending", error);
    if (!operation)
        return COMMAND_FAILED;
    if (!check_deferred(operation, error))
        return COMMAND_FAILED;
    // The session put the project on the list, but the person may have had it forgotten since.
    if (!agent_paths_record_project(history.project, error))
        return COMMAND_FAILED;
    return apply_run(arguments, &history, OPERATION_APPLY, operation->number, error);
}

// Not select_operation, which would first store the very files that are to go: the disk may be full of them.
static Operation *find_discarded(const History *history, const char *id, Error *error) {
    Operation *operation = id ? history_find(history, id, error) : history_newest(history, is_waiting);
    if (!operation && !id)
        error_set(error, "no changes are pending in %s; `sandvault snapshots` lists what there is", history->project);
    if (!operation)
        return NULL;
    if (operation->state == STATE_APPLIED) {
        error_set(error, "session %s has been applied; to take that back: sandvault undo %s", operation->id,
                  operation->id);
        return NULL;
    }
    if (!check_deferred(operation, error))
        return NULL;
    return operation;
}

typedef struct {
    History history;
    char *project;
    char *id; // as typed or NULL, and then in full, so that the answer is about the session that was asked about
    Operation *operation;
} Discard;

static void discard_free(Discard *discard) {
    history_close(&discard->history);
    free(discard->project);
    free(discard->id);
}

static bool plan_discard(void *job, Error *error) {
    Discard *discard = job;
    if (!discard->history.project && !history_open(discard->project, &discard->history, error))
        return false;
    history_weigh(&discard->history);
    discard->operation = find_discarded(&discard->history, discard->id, error);
    if (!discard->operation)
        return false;
    free(discard->id);
    discard->id = string_copy(discard->operation->id);
    return true;
}

static bool check_discard(void *job, Error *error) {
    const Operation *operation = ((Discard *)job)->operation;
    return !operation->view_path || transaction_check_removable(operation->view_path, error);
}

static char *ask_to_discard(void *job) {
    const Operation *operation = ((Discard *)job)->operation;
    return string_format("Drop the changes of session %s (%s) for good?", operation->id, operation->command);
}

static void unlock_discard(void *job) {
    history_close(&((Discard *)job)->history);
}

static bool act_on_discard(void *job, Transaction *transaction, Error *error) {
    Discard *discard = job;
    if (!history_remove(&discard->history, TAKE(discard->operation), error))
        return false;
    return retention_prune(&discard->history, true, error);
}

static int run_discard(const Arguments *arguments, Error *error) {
    static const TransactionSteps steps = {.plan = plan_discard,
                                           .check = check_discard,
                                           .question = ask_to_discard,
                                           .unlock = unlock_discard,
                                           .act = act_on_discard};
    AUTO(discard_free) Discard discard = {0};
    if (!select_history(arguments, &discard.history, error))
        return COMMAND_FAILED;
    discard.project = string_copy(discard.history.project);
    if (arguments->words.count)
        discard.id = string_copy(arguments_word(arguments, 0));
    if (!transaction_run(&steps, &discard, arguments, error))
        return COMMAND_FAILED;
    history_close(&discard.history);
    audit_report(AUDIT_DISCARD, discard.id, discard.project, NULL);
    output_line(stdout, COLOUR_NONE, "Discarded %s.", discard.id);
    return 0;
}

static const Option apply_options[] = {
    {"dry-run", 'n', NULL, "show what would be done, and stop"},
    {"flagged", 0, NULL, "also apply changes that could run code outside the sandbox"},
    {"force", 0, NULL, "overwrite files that are in conflict, and pass over damaged ones"},
    {0},
};

const Command command_apply = {
    .name = "apply",
    .usage = "[ID] [-- PATH...]",
    .summary = "bring the changes of an --overlay session into the project",
    .details = "A file that you changed meanwhile is left alone as a conflict, and the exit status is then 1. Changes\n"
               "that could run code outside the sandbox are held back. What is left stays pending. `sandvault undo`\n"
               "takes an apply back. Without ID it takes the project's latest pending session. Of a git repository,\n"
               "only objects, refs, the index and safe settings come back, whatever the options.",
    .examples = "sandvault shell --overlay\nsandvault diff\nsandvault apply\nsandvault apply --flagged -- .envrc",
    .options = {apply_options, yes_options, select_options},
    .maximum_words = 1,
    .takes_rest = true,
    .run = run_apply,
};

const Command command_discard = {
    .name = "discard",
    .usage = "[ID]",
    .summary = "drop the pending changes of an --overlay session",
    .details = "The project is not touched. Without ID it takes the project's latest pending session.",
    .examples = "sandvault discard\nsandvault discard 3f9a --yes",
    .options = {yes_options, select_options},
    .maximum_words = 1,
    .run = run_discard,
};
