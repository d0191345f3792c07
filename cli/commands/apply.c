// `apply` and `discard`, the two ends of a pending change.
#include "cli/snapshot/apply.h"
#include "cli/client/audit_report.h"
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

// The history was closed while the person decided, so the operation is found and checked again.
static bool discard(const char *project, const char *id, History *history, Error *error) {
    if (!history_open(project, history, error))
        return false;
    Operation *operation = find_discarded(history, id, error);
    if (!operation)
        return false;
    if (!history_remove(history, operation, error))
        return false;
    return retention_prune(history, true, error);
}

static int run_discard(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!select_history(arguments, &history, error))
        return COMMAND_FAILED;
    const Operation *operation = find_discarded(&history, arguments_word(arguments, 0), error);
    if (!operation)
        return COMMAND_FAILED;
    AUTO_FREE char *project = string_copy(history.project);
    AUTO_FREE char *id = string_copy(operation->id);
    AUTO_FREE char *command = string_copy(operation->command);
    history_close(&history);
    if (!output_confirm(arguments, error, "Drop the changes of session %s (%s) for good?", id, command))
        return COMMAND_FAILED;
    if (!discard(project, id, &history, error))
        return COMMAND_FAILED;
    audit_report(AUDIT_DISCARD, id, project, NULL);
    output_line(stdout, COLOUR_NONE, "Discarded %s.", id);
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
