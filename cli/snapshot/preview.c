#include "cli/snapshot/preview.h"

#include <unistd.h>

#include "cli/ui/output.h"

enum { MOST_LINES = 40 };

static const struct {
    const char *undo, *apply;
    Colour colour;
} headings[VERDICT_COUNT] = {
    [VERDICT_CONFLICT] = {"In conflict, and left as they are (--force takes the snapshot's):",
                          "In conflict, and left as they are (--force takes the session's):", COLOUR_RED},
    [VERDICT_HELD] = {NULL, "Held back, since they could run code outside (--flagged applies them):", COLOUR_YELLOW},
    [VERDICT_KEPT] = {"Left in place (--force deletes them for good):",
                      "Left in place (--force deletes them for good):", COLOUR_YELLOW},
    [VERDICT_LOST] = {"Not in the snapshot, so not restored:", "Not kept, so not applied:", COLOUR_YELLOW},
};

static bool is_folder(const MergeStep *step) {
    return entry_is_folder(step->to.kind ? &step->to : &step->now);
}

size_t preview_count_files(const Merge *plan) {
    size_t count = 0;
    for (size_t i = 0; i < plan->count; i++)
        count += plan->steps[i].verdict == VERDICT_DO && !is_folder(&plan->steps[i]);
    return count;
}

static const char *action(const MergeStep *step, bool is_apply) {
    return !step->to.kind ? "delete" : !is_apply ? "restore" : step->now.kind ? "update" : "create";
}

// The folder whose one line stands for this step and its like, or the step itself.
static size_t find_fold(const Merge *plan, size_t index) {
    const MergeStep *step = &plan->steps[index];
    if (step->verdict == VERDICT_DO && merge_is_final(step))
        return index;
    if (step->verdict == VERDICT_DO && step->repository)
        return step->rebuildable ? step->rebuildable : step->repository;
    if (step->verdict == VERDICT_HELD && plan->steps[step->repository].verdict == VERDICT_HELD)
        return step->repository;
    return step->rebuildable && step->verdict != VERDICT_HELD ? step->rebuildable : index;
}

static char *describe(const Merge *plan, size_t index, size_t fold, bool is_apply) {
    const MergeStep *step = &plan->steps[index], *shown = &plan->steps[fold];
    const char *slash = fold != index || is_folder(step) ? "/" : "";
    if (step->verdict != VERDICT_DO)
        return string_format("  %s%s (%s)", shown->path, slash, step->reason);
    if (shown->verdict != VERDICT_DO && !shown->to.kind)
        return string_format("  %-8s %s/ (in part)", action(shown, is_apply), shown->path);
    const char *word = shown->verdict == VERDICT_DO ? action(shown, is_apply) : is_apply ? "update" : "restore";
    return string_format("  %-8s %s%s%s", word, shown->path, slash,
                         merge_is_final(step) ? " (for good: no snapshot has what is there now)" : "");
}

void preview_print_verdict(const Merge *plan, Verdict verdict, bool is_apply) {
    const char *heading = is_apply ? headings[verdict].apply : headings[verdict].undo;
    size_t lines = 0, hidden = 0, last_fold = SIZE_MAX;
    for (size_t i = 0; i < plan->count; i++) {
        const MergeStep *step = &plan->steps[i];
        size_t fold = find_fold(plan, i);
        bool is_implied = verdict == VERDICT_DO && fold == i && is_folder(step) && step->end > i + 1 &&
                          !(step->to.kind && step->now.kind);
        if (step->verdict != verdict || fold == last_fold || is_implied)
            continue;
        last_fold = fold;
        if (lines++ == 0 && heading)
            output_line(stdout, headings[verdict].colour, "%s", heading);
        AUTO_FREE char *line = describe(plan, i, fold, is_apply);
        if (verdict != VERDICT_DO || lines <= MOST_LINES || merge_is_final(step) || !isatty(STDOUT_FILENO))
            output_line(stdout, COLOUR_NONE, "%s", line);
        else
            hidden++;
    }
    if (hidden)
        output_line(stdout, COLOUR_NONE, "  ... and %zu more; to see all, use --dry-run and a pipe", hidden);
    for (size_t i = 0; verdict == VERDICT_CONFLICT && i < plan->count; i++)
        if (plan->steps[i].has_diverged)
            output_line(stdout, COLOUR_NONE, "To keep %s/ whole, its branches and index all stay as they are.",
                        plan->steps[i].path);
}
