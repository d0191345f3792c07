#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/snapshot/diffstat.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/select.h"
#include "cli/snapshot/summary.h"
#include "cli/snapshot/unified.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/text.h"

static bool is_session(const Operation *record) {
    return record->kind == OPERATION_SESSION || operation_is_deferred(record);
}

static bool find_after(History *history, const Operation *record, Snapshot *after, Error *error) {
    *after = record->after;
    if (record->state != STATE_RUNNING)
        return true;
    if (operation_is_deferred(record) && !record->view)
        return error_set(error, "session %s has no changes to show yet", record->id);
    AUTO_CLOSE int project = record->view ? -1 : select_open_project(history, error);
    return (record->view ? pending_read_view(history, record, after, error)
                         : project >= 0 && history_snapshot(history, project, after, NULL, error)) &&
           history_save(history, error);
}

static void close_pager(FILE **pager) {
    if (*pager)
        pclose(*pager);
}

// Started from / so that no relative entry of PATH finds a program that the agent wrote.
static FILE *open_pager(const Arguments *arguments) {
    const char *chosen = getenv("PAGER");
    if (!isatty(STDOUT_FILENO) || arguments_has(arguments, "no-pager") || (chosen && !chosen[0]) || chdir("/") != 0)
        return NULL;
    setenv("LESS", "FRX", false);
    FILE *pager = popen(chosen ? chosen : "if command -v less >/dev/null; then exec less; else exec cat; fi", "w");
    // The pager owns the terminal until it ends, and may end before it has read all.
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    return pager;
}

static bool print_review(const Arguments *arguments, const Review *review, Error *error) {
    AUTO(close_pager) FILE *pager = review->changes.count ? open_pager(arguments) : NULL;
    FILE *stream = pager ? pager : stdout;
    return arguments_has(arguments, "stat") ? diffstat_print(review, stream, stdout, SIZE_MAX, error)
                                            : unified_print(review, stream, stdout, error);
}

static int run_diff(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    AUTO_LIST StringList paths = {0};
    if (!select_history(arguments, &history, error) || !select_paths(arguments, history.project, &paths, error))
        return COMMAND_FAILED;
    const Operation *record = select_operation(arguments, &history, is_session, "no session has a snapshot", error);
    Snapshot after;
    if (!record || !find_after(&history, record, &after, error))
        return COMMAND_FAILED;
    objects_release(&history.store);
    AUTO_REVIEW Review review = {0};
    if (!review_make(&history.store, &record->before, &after, &paths, arguments_has(arguments, "all") || paths.count,
                     &review, error))
        return COMMAND_FAILED;
    if (arguments_has(arguments, "json")) {
        review_print_json(&review);
        return 0;
    }
    if (!print_review(arguments, &review, error))
        return COMMAND_FAILED;
    for (size_t i = 0; i < review.folded.count; i++)
        output_notice("%s; --all shows them", review.folded.items[i]);
    summary_print_concerns(&review);
    return 0;
}

static const Option options[] = {
    {"stat", 0, NULL, "list the files, with counts of lines"},
    {"all", 0, NULL, "also show what changed in .git and in rebuildable folders"},
    {"no-pager", 0, NULL, "write straight to the terminal"},
    {0},
};

const Command command_diff = {
    .name = "diff",
    .usage = "[ID] [-- PATH...]",
    .summary = "show what a session changed",
    .details =
        "Compares the snapshots from before and after the session, which is the project's latest unless ID names\n"
        "another. For one that is still running, shows what it has changed so far. Git is never run.",
    .examples = "sandvault diff\nsandvault diff --stat\nsandvault diff 3f9a -- src",
    .options = {options, json_options, select_options},
    .maximum_words = 1,
    .takes_rest = true,
    .run = run_diff,
};
