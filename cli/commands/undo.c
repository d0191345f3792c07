#include "cli/snapshot/apply.h"
#include "cli/snapshot/select.h"
#include "cli/ui/output.h"
#include "lib/base/text.h"

// An undo is taken back only by its ID, so that running `undo` twice is safe.
static bool is_default(const Operation *record) {
    return record->kind == OPERATION_SESSION || record->kind == OPERATION_APPLY;
}

static const Operation *find_apply(const History *history, const Operation *deferred, Error *error) {
    for (size_t i = history->count; i-- > 0;)
        if (history->operations[i]->subject == deferred->number)
            return history->operations[i];
    error_set(error, "session %s has not touched the project; to drop its changes: sandvault discard %s", deferred->id,
              deferred->id);
    return NULL;
}

// A session in a linked worktree has a record there and one in the main folder, which holds its commits. Others may
// have worked in either meanwhile, so each is undone by itself.
static void name_other_half(const char *id, const char *project) {
    AUTO_FREE char *other = history_locate_id(id, project, &(Error){0});
    AUTO_HISTORY History history = {0};
    const Operation *record =
        other && history_open(other, &history, &(Error){0}) ? history_find(&history, id, &(Error){0}) : NULL;
    if (!record || record->kind != OPERATION_SESSION || hash_equal(&record->before, &record->after))
        return;
    for (size_t i = 0; i < history.count; i++)
        if (history.operations[i]->subject == record->number)
            return;
    AUTO_FREE char *word = text_quote_word(other);
    output_notice("the session also changed %s; to take that back too: sandvault undo -C %s %s", other, word, id);
}

static int undo_record(const Arguments *arguments, History *history, const Operation *record, Error *error) {
    AUTO_FREE char *id = string_copy(record->id), *project = string_copy(history->project);
    bool is_whole_session = record->kind == OPERATION_SESSION && arguments->rest.count == 0;
    int status = apply_run(arguments, history, OPERATION_UNDO, record->number, error);
    history_close(history);
    if (status != COMMAND_FAILED && is_whole_session)
        name_other_half(id, project);
    return status;
}

static int run_undo(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!select_history(arguments, &history, error))
        return COMMAND_FAILED;
    const Operation *record = select_operation(arguments, &history, is_default, "there is nothing to undo", error);
    if (record && record->state == STATE_RUNNING) {
        error_set(error, "session %s is still running; end it first: sandvault stop %s", record->id, record->id);
        return COMMAND_FAILED;
    }
    if (record && operation_is_deferred(record))
        record = find_apply(&history, record, error);
    return record ? undo_record(arguments, &history, record, error) : COMMAND_FAILED;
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
        "ID that takes the undo back. Without ID it takes back the project's latest session or apply.",
    .examples = "sandvault undo\nsandvault undo -- src/main.c docs\nsandvault undo 3f9a --yes",
    .options = {options, yes_options, select_options},
    .maximum_words = 1,
    .takes_rest = true,
    .run = run_undo,
};
