// `sandvault undo`: finding the operation to take back. cli/snapshot/apply.c does the rest.
#include "cli/snapshot/apply.h"
#include "cli/snapshot/job.h"
#include "cli/snapshot/select.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"

// An undo is taken back only by its ID, so that running `undo` twice is safe.
static bool is_default(const Operation *operation) {
    return operation->kind == OPERATION_SESSION || operation->kind == OPERATION_APPLY;
}

static const Operation *find_apply(const History *history, const Operation *deferred, Error *error) {
    const Operation *apply = job_find_of(history, deferred->number);
    if (!apply)
        error_set(error, "session %s has not touched the project; to drop its changes: sandvault discard %s",
                  deferred->id, deferred->id);
    return apply;
}

// Others may have worked in either half meanwhile, so each is undone by itself, and this only tells of the other.
static void name_other_half(const char *id, const char *project) {
    AUTO_FREE char *other = select_other_half(id, project);
    if (!other)
        return;
    AUTO_FREE char *word = text_quote_word(other);
    output_notice("the session also changed %s; to take that back too: sandvault undo -C %s %s", other, word, id);
}

static int undo_operation(const Arguments *arguments, History *history, const Operation *operation, Error *error) {
    AUTO_FREE char *id = string_copy(operation->id);
    AUTO_FREE char *project = string_copy(history->project);
    bool is_whole_session = operation->kind == OPERATION_SESSION && arguments->rest.count == 0;
    int status = apply_run(arguments, history, OPERATION_UNDO, operation->job, error);
    history_close(history);
    if (status != COMMAND_FAILED && is_whole_session)
        name_other_half(id, project);
    return status;
}

static int run_undo(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!select_history(arguments, &history, error))
        return COMMAND_FAILED;
    const Operation *operation = select_operation(arguments, &history, is_default, "there is nothing to undo", error);
    if (!operation)
        return COMMAND_FAILED;
    if (operation->state == STATE_RUNNING) {
        error_set(error, "session %s is still running; end it first: sandvault stop %s", operation->id, operation->id);
        return COMMAND_FAILED;
    }
    if (operation_is_deferred(operation))
        operation = find_apply(&history, operation, error);
    if (!operation)
        return COMMAND_FAILED;
    return undo_operation(arguments, &history, operation, error);
}

static const Option options[] = {
    {"dry-run", 'n', NULL, "show what would be done, and stop"},
    {"force", 0, NULL, "overwrite files that are in conflict, and pass over damaged ones"},
    {0},
};

const Command command_undo = {
    .name = "undo",
    .usage = "[ID] [-- PATH...]",
    .summary = "take back what a session changed",
    .details =
        "Shows what it will do, and asks. Edits made since the session ended are kept; a file that both touched\n"
        "is left alone as a conflict, and the exit status is then 1. It takes a snapshot first, and prints the\n"
        "ID that takes the undo back. Without ID it takes back the latest session or apply that changed something.",
    .examples = "sandvault undo\nsandvault undo -- src/main.c docs\nsandvault undo 3f9a --yes",
    .options = {options, yes_options, select_options},
    .maximum_words = 1,
    .takes_rest = true,
    .run = run_undo,
};
