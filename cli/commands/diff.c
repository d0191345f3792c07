// `sandvault diff`: what a session changed, through a pager on a terminal.
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/fs/agent_paths.h"
#include "cli/fs/programs.h"
#include "cli/snapshot/diffstat.h"
#include "cli/snapshot/pending.h"
#include "cli/snapshot/select.h"
#include "cli/snapshot/summary.h"
#include "cli/snapshot/unified.h"
#include "cli/ui/output.h"
#include "lib/base/descriptor.h"
#include "lib/base/process.h"

static bool is_session(const Operation *operation) {
    return operation->kind == OPERATION_SESSION || operation_is_deferred(operation);
}

// What a running session has made of the project so far.
static bool snapshot_running(History *history, const Operation *operation, Snapshot *after, Error *error) {
    if (operation->view)
        return pending_read_view(history, operation, after, error);
    if (operation_is_deferred(operation))
        return error_set(error, "session %s has no changes to show yet", operation->id);
    AUTO_CLOSE int project = select_open_project(history, error);
    if (project < 0)
        return false;
    return history_snapshot_anyhow(history, project, after, error);
}

static bool find_after(History *history, const Operation *operation, Snapshot *after, Error *error) {
    *after = operation->after;
    if (operation->state != STATE_RUNNING)
        return true;
    if (!snapshot_running(history, operation, after, error))
        return false;
    return history_save(history, error);
}

typedef struct {
    pid_t process; // 0 if none was started
    FILE *input;   // NULL if there is no pager to write to
} Pager;

static void pager_close(Pager *pager) {
    if (pager->input)
        fclose(pager->input);
    if (pager->process)
        process_wait(pager->process);
}

static bool check_pager(const char *command, Error *error) {
    if (!program_check_command(command, error))
        return false;
    // The first word may be no program, but a variable or one of the shell's own words.
    const char *start = command + strspn(command, " ");
    AUTO_FREE char *name = string_format("%.*s", (int)strcspn(start, " "), start);
    AUTO_FREE char *program = program_find(name, error);
    return program || error->code != EPERM;
}

// The pager's command for the shell, or NULL for none.
static const char *choose_pager(const Arguments *arguments) {
    if (!isatty(STDOUT_FILENO) || arguments_has(arguments, "no-pager"))
        return NULL;
    const char *chosen = getenv("PAGER");
    if (chosen && !chosen[0])
        return NULL;
    Error error;
    if (chosen && check_pager(chosen, &error))
        return chosen;
    if (chosen)
        output_notice("PAGER: %s", error.message);
    AUTO_FREE char *less = program_find("less", &error);
    return less ? "exec less" : NULL;
}

// less runs programs that these name. Its secure mode runs none.
static bool has_agents_less_settings(void) {
    static const char *const files[] = {"~/.lesskey", "~/.less", "~/.lessfilter", "~/.config/lesskey",
                                        "~/.config/lessfilter"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (agent_could_write(files[i], NULL))
            return true;
    return false;
}

// A pager that cannot be started is no error: the diff then goes straight to the terminal.
static void pager_open(const char *command, Pager *pager) {
    int ends[2];
    if (!descriptor_pipe(ends))
        return;
    AUTO_CLOSE int read_end = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    AUTO_LIST StringList variables = {0};
    if (!getenv("LESS"))
        variables_set(&variables, "LESS", "FRX");
    if (has_agents_less_settings())
        variables_set(&variables, "LESSSECURE", "1");
    Spawn spawn = spawn_new((const char *const[]){"sh", "-c", command, NULL});
    spawn.program = "/bin/sh";
    spawn.variables = &variables;
    spawn.fds[STDIN_FILENO] = read_end;
    spawn.keeps_signals = true;
    spawn.confirms_start = true;
    pid_t process = program_start(&spawn, &(Error){0});
    if (process < 0)
        return;
    *pager = (Pager){.process = process, .input = fdopen(write_end, "w")};
    if (pager->input)
        descriptor_take(&write_end);
    // The pager owns the terminal until it ends, and may end before it has read all.
    signal(SIGINT, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
}

static bool print_review(const Arguments *arguments, const Review *review, Error *error) {
    AUTO(pager_close) Pager pager = {0};
    const char *command = choose_pager(arguments);
    if (command && review->changes.count)
        pager_open(command, &pager);
    FILE *stream = pager.input ? pager.input : stdout;
    if (arguments_has(arguments, "stat"))
        return diffstat_print(review, stream, stdout, SIZE_MAX, error);
    return unified_print(review, stream, stdout, error);
}

static int run_diff(const Arguments *arguments, Error *error) {
    AUTO_HISTORY History history = {0};
    if (!select_history(arguments, &history, error))
        return COMMAND_FAILED;
    AUTO_LIST StringList paths = {0};
    if (!select_paths(arguments, history.project, &paths, error))
        return COMMAND_FAILED;
    const Operation *operation = select_operation(arguments, &history, is_session, "no session has a snapshot", error);
    if (!operation)
        return COMMAND_FAILED;
    Snapshot after;
    if (!find_after(&history, operation, &after, error))
        return COMMAND_FAILED;
    // A pager may stay open for hours, and must not hold up other sessions.
    objects_release(&history.store);
    bool needs_apply = operation->kind == OPERATION_OVERLAY || operation->kind == OPERATION_REMOTE;
    AUTO_REVIEW Review review = {.setting = {history.project, &operation->on_path, needs_apply},
                                 .is_overlay = operation->kind == OPERATION_OVERLAY};
    bool unfolds = arguments_has(arguments, "all") || paths.count;
    if (!review_make(&history.store, &operation->before, &after, &paths, unfolds, &review, error))
        return COMMAND_FAILED;
    if (arguments_has(arguments, "json")) {
        review_print_json(&review);
        return 0;
    }
    if (!print_review(arguments, &review, error))
        return COMMAND_FAILED;
    for (size_t i = 0; i < review.folded.count; i++)
        output_notice("%s; --all shows them", review.folded.items[i]);
    summary_print_flagged(&review);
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
