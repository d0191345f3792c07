#include "cli/snapshot/preview.h"

#include <unistd.h>

#include "cli/snapshot/repos.h"
#include "cli/ui/output.h"

enum { MAX_LINES = 40 };

static const struct {
    const char *undo, *apply;
    Colour colour;
} headings[VERDICT_COUNT] = {
    [VERDICT_CONFLICT] = {"In conflict, and left as they are (--force takes the snapshot's):",
                          "In conflict, and left as they are (--force takes the session's):", COLOUR_RED},
    [VERDICT_HELD] = {NULL, "Held back, since they could run code outside (--flagged applies them):", COLOUR_YELLOW},
    [VERDICT_KEPT] = {"Left in place (--force takes them away):", "Left in place (--force takes them away):",
                      COLOUR_YELLOW},
    [VERDICT_LOST] = {"Not in the snapshot, so not restored:", "Not kept, so not applied:", COLOUR_YELLOW},
    [VERDICT_SPARED] = {"Left alone:", "Left alone:", COLOUR_YELLOW},
};

static bool is_folder(const MergeStep *step) {
    return entry_is_folder(step->to.kind ? &step->to : &step->now);
}

size_t preview_count_files(const Merge *merge) {
    size_t count = 0;
    for (size_t i = 0; i < merge->count; i++)
        count += merge->steps[i].verdict == VERDICT_DO && !is_folder(&merge->steps[i]);
    return count;
}

static const char *action(const MergeStep *step, bool is_apply) {
    if (!step->to.kind)
        return step->sets_aside ? "set aside" : "delete";
    if (!is_apply)
        return "restore";
    return step->now.kind ? "update" : "create";
}

// A .git, a rebuildable folder or a mount that is left is shown as one line. Returns the step whose line stands for
// this one: such a folder, or the step itself.
static size_t find_fold(const Merge *merge, size_t index) {
    const MergeStep *step = &merge->steps[index];
    if (step->verdict == VERDICT_DO && (merge_is_final(step) || step->source))
        return index;
    if (step->mount && (step->verdict == VERDICT_SPARED || step->verdict == VERDICT_KEPT))
        return step->mount;
    if (step->verdict == VERDICT_DO && step->repository)
        return step->rebuildable ? step->rebuildable : step->repository;
    if (step->verdict == VERDICT_HELD && merge->steps[step->repository].verdict == VERDICT_HELD)
        return step->repository;
    return step->rebuildable && step->verdict != VERDICT_HELD ? step->rebuildable : index;
}

static bool is_in_database_left(const MergeStep *step) {
    return step->database && step->verdict == VERDICT_CONFLICT;
}

static char *describe(const Merge *merge, size_t index, size_t fold, bool is_apply) {
    const MergeStep *step = &merge->steps[index], *shown = &merge->steps[fold];
    const char *slash = fold != index || is_folder(step) ? "/" : "";
    if (is_in_database_left(step)) {
        const MergeDatabase *database = &merge->databases[step->database - 1];
        return string_format("  %s (a %s database, kept whole: %s)", database->path, database->kind, step->reason);
    }
    if (fold == step->mount && !entry_is_folder(&shown->now) && !entry_is_folder(&shown->to))
        slash = "";
    if (step->verdict != VERDICT_DO)
        return string_format("  %s%s (%s)", shown->path, slash, step->reason);
    if (step->source)
        return string_format("  move     %s%s back to %s%s%s", merge->steps[step->source].path, slash, step->path,
                             slash, step->sets_aside ? " (what is there now is set aside)" : "");
    if (shown->verdict != VERDICT_DO && !shown->to.kind)
        return string_format("  %-8s %s/ (in part)", action(shown, is_apply), shown->path);
    const char *word = is_apply ? "update" : "restore";
    if (shown->verdict == VERDICT_DO)
        word = action(shown, is_apply);
    return string_format(
        "  %-8s %s%s%s", word, shown->path, slash,
        merge_is_final(step) && step->to.kind ? " (no snapshot has what is there now, so it is set aside)" : "");
}

// A folder that is made or deleted needs no line of its own if the steps below it have theirs.
static bool is_implied(const Merge *merge, size_t index) {
    const MergeStep *step = &merge->steps[index];
    bool comes_or_goes = !step->to.kind || !step->now.kind;
    bool has_steps_below = step->end > index + 1;
    bool is_renamed = step->source || step->sets_aside || step->comes_back;
    return step->verdict == VERDICT_DO && is_folder(step) && comes_or_goes && has_steps_below && !is_renamed;
}

// A move has its line at its target, and a database that is left has one line for all its files.
static bool is_shown_elsewhere(const MergeStep *step, bool *shown_databases) {
    if (step->verdict == VERDICT_DO)
        return step->target && !step->source && !step->to.kind;
    if (!is_in_database_left(step))
        return false;
    bool is_shown = shown_databases[step->database];
    shown_databases[step->database] = true;
    return is_shown;
}

// A move brings back neither what the moved thing had replaced, nor what was changed inside it.
static void print_lost_under_moves(const Merge *merge, bool has_heading) {
    for (const MergeStep *step = merge->steps; step < merge->steps + merge->count; step++) {
        if (step->verdict != VERDICT_DO || !step->lost)
            continue;
        if (!has_heading)
            output_line(stdout, headings[VERDICT_LOST].colour, "%s", headings[VERDICT_LOST].undo);
        has_heading = true;
        if (step->source)
            output_line(stdout, COLOUR_NONE, "  %s%s (moved back, with the changes that were made in it)", step->path,
                        is_folder(step) ? "/" : "");
        else
            output_line(stdout, COLOUR_NONE, "  %s (%s)", step->path, omission_describe(step->lost));
    }
}

void preview_print_verdict(const Merge *merge, Verdict verdict, bool is_apply) {
    const char *heading = is_apply ? headings[verdict].apply : headings[verdict].undo;
    size_t lines = 0, hidden = 0, last_fold = SIZE_MAX;
    AUTO_FREE bool *shown_databases = memory_allocate(merge->database_count + 1, sizeof *shown_databases);
    for (size_t i = 0; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        size_t fold = find_fold(merge, i);
        if (step->verdict != verdict || fold == last_fold || is_shown_elsewhere(step, shown_databases))
            continue;
        if (fold == i && is_implied(merge, i))
            continue;
        last_fold = fold;
        if (lines == 0 && heading)
            output_line(stdout, headings[verdict].colour, "%s", heading);
        lines++;
        AUTO_FREE char *line = describe(merge, i, fold, is_apply);
        // Only a long list on a terminal is cut short, and never by a step that cannot be undone.
        bool must_show = verdict != VERDICT_DO || merge_is_final(step);
        if (must_show || lines <= MAX_LINES || !isatty(STDOUT_FILENO))
            output_line(stdout, COLOUR_NONE, "%s", line);
        else
            hidden++;
    }
    if (verdict == VERDICT_LOST)
        print_lost_under_moves(merge, lines > 0);
    if (hidden)
        output_line(stdout, COLOUR_NONE, "  ... and %zu more; to see all, use --dry-run and a pipe", hidden);
    repos_print(&merge->repos, verdict);
}
