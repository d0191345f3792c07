#include "cli/snapshot/preview.h"

#include <unistd.h>

#include "cli/ui/output.h"

enum { MAX_LINES = 40 };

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

size_t preview_count_files(const Merge *merge) {
    size_t count = 0;
    for (size_t i = 0; i < merge->count; i++)
        count += merge->steps[i].verdict == VERDICT_DO && !is_folder(&merge->steps[i]);
    return count;
}

static const char *action(const MergeStep *step, bool is_apply) {
    if (!step->to.kind)
        return "delete";
    if (!is_apply)
        return "restore";
    return step->now.kind ? "update" : "create";
}

// A .git or a rebuildable folder is shown as one line. Returns the step whose line stands for this one: such a folder,
// or the step itself.
static size_t find_fold(const Merge *merge, size_t index) {
    const MergeStep *step = &merge->steps[index];
    if (step->verdict == VERDICT_DO && merge_is_final(step))
        return index;
    if (step->verdict == VERDICT_DO && step->repository)
        return step->rebuildable ? step->rebuildable : step->repository;
    if (step->verdict == VERDICT_HELD && merge->steps[step->repository].verdict == VERDICT_HELD)
        return step->repository;
    return step->rebuildable && step->verdict != VERDICT_HELD ? step->rebuildable : index;
}

static char *describe(const Merge *merge, size_t index, size_t fold, bool is_apply) {
    const MergeStep *step = &merge->steps[index], *shown = &merge->steps[fold];
    const char *slash = fold != index || is_folder(step) ? "/" : "";
    if (step->verdict != VERDICT_DO)
        return string_format("  %s%s (%s)", shown->path, slash, step->reason);
    if (shown->verdict != VERDICT_DO && !shown->to.kind)
        return string_format("  %-8s %s/ (in part)", action(shown, is_apply), shown->path);
    const char *word = is_apply ? "update" : "restore";
    if (shown->verdict == VERDICT_DO)
        word = action(shown, is_apply);
    return string_format("  %-8s %s%s%s", word, shown->path, slash,
                         merge_is_final(step) ? " (for good: no snapshot has what is there now)" : "");
}

// A folder that is made or deleted needs no line of its own if the steps below it have theirs.
static bool is_implied(const Merge *merge, size_t index) {
    const MergeStep *step = &merge->steps[index];
    bool comes_or_goes = !step->to.kind || !step->now.kind;
    bool has_steps_below = step->end > index + 1;
    return step->verdict == VERDICT_DO && is_folder(step) && comes_or_goes && has_steps_below;
}

void preview_print_verdict(const Merge *merge, Verdict verdict, bool is_apply) {
    const char *heading = is_apply ? headings[verdict].apply : headings[verdict].undo;
    size_t lines = 0, hidden = 0, last_fold = SIZE_MAX;
    for (size_t i = 0; i < merge->count; i++) {
        const MergeStep *step = &merge->steps[i];
        size_t fold = find_fold(merge, i);
        if (step->verdict != verdict || fold == last_fold)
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
    if (hidden)
        output_line(stdout, COLOUR_NONE, "  ... and %zu more; to see all, use --dry-run and a pipe", hidden);
    for (size_t i = 0; verdict == VERDICT_CONFLICT && i < merge->count; i++)
        if (merge->steps[i].has_diverged)
            output_line(stdout, COLOUR_NONE, "To keep %s/ whole, its branches and index all stay as they are.",
                        merge->steps[i].path);
}
