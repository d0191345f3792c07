#include "cli/snapshot/summary.h"

#include "cli/client/audit_report.h"
#include "cli/snapshot/diffstat.h"
#include "cli/snapshot/flagged.h"
#include "cli/ui/output.h"

enum { MAX_OMITTED = 8, MAX_FILES = 20, MAX_AUDITED = 100 };

void summary_print_omitted(const WalkReport *report) {
    const StringList *omitted = &report->omitted;
    AUTO_LIST StringList shown = {0};
    for (size_t i = 0; i < omitted->count && i < MAX_OMITTED; i++)
        list_add(&shown, omitted->items[i]);
    if (omitted->count > MAX_OMITTED)
        list_adopt(&shown,
                   string_format("and %zu more, which `sandvault snapshots ID` lists", omitted->count - MAX_OMITTED));
    AUTO_FREE char *names = list_join(&shown, ", ");
    if (omitted->count)
        output_notice("the snapshot leaves out %s", names);
}

bool summary_print_changes(const Review *review, const Operation *operation, Error *error) {
    if (!review->changes.count && !review->folded.count) {
        output_notice("session %s changed no files", operation->id);
        return true;
    }
    output_notice(operation_is_deferred(operation) ? "session %s would change:" : "session %s changed:", operation->id);
    if (!diffstat_print(review, stderr, stderr, MAX_FILES, error))
        return false;
    for (size_t i = 0; i < review->folded.count && i < MAX_FILES; i++)
        output_line(stderr, COLOUR_DIM, " %s", review->folded.items[i]);
    return true;
}

static void print_flagged_at(const Review *review, RiskRank rank, const char *heading) {
    AUTO_FLAGGED FlaggedList flagged = {0};
    for (size_t i = 0; i < review->changes.count; i++) {
        const Change *change = &review->changes.items[i];
        AUTO_FREE char *words = review_flag(review, i, rank);
        if (!words)
            continue;
        AUTO_FREE char *reason = string_format("%s, %s", change_word(change), words);
        flagged_add(&flagged, change->path, rank == RANK_CODE ? (Risk)review->risks.data[i] : RISK_NONE, reason);
    }
    size_t left_out = flagged_shorten(&flagged);
    if (flagged.count)
        output_notice("%s", heading);
    for (const Flagged *line = flagged.items; line < flagged.items + flagged.count; line++) {
        if (line->others)
            output_line(stderr, COLOUR_YELLOW, " ! %s (%s), and %s", line->path, line->reason, line->others);
        else
            output_line(stderr, COLOUR_YELLOW, " ! %s (%s)", line->path, line->reason);
    }
    if (left_out)
        output_line(stderr, COLOUR_YELLOW, " ! and %zu more, which `sandvault diff --json` flags", left_out);
}

void summary_print_flagged(const Review *review) {
    static const char *const headings[RANK_COUNT] = {
        [RANK_CODE] = "these changes could run code outside the sandbox:",
        [RANK_PERMISSIONS] = "permissions were widened:",
        [RANK_HARD_LINK] = "written through a hard link, so the file's other names changed too:",
    };
    for (RiskRank rank = 0; rank < RANK_COUNT; rank++)
        print_flagged_at(review, rank, headings[rank]);
}

void summary_print_next(const Review *review, const Operation *operation) {
    if (operation->state == STATE_PENDING)
        output_notice(
            "the project is untouched: `sandvault diff %s` shows the changes, and `apply` or `discard` settles them",
            operation->id);
    else if (review->changes.count || review->folded.count)
        output_notice("`sandvault diff` shows this, and `sandvault undo %s` takes it back", operation->id);
}

void summary_audit(const Review *review, const Operation *operation, const char *project) {
    json_t *flagged = json_array();
    for (RiskRank rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < review->changes.count && json_array_size(flagged) < MAX_AUDITED; i++) {
            const Change *change = &review->changes.items[i];
            AUTO_FREE char *words = review_flag(review, i, rank);
            if (words)
                json_array_append_new(flagged,
                                      json_pack("{so ss}", "path", json_from_text(change->path), "reason", words));
        }
    }
    audit_report(AUDIT_SESSION_CHANGES, operation->id, project,
                 json_pack("{sI sI sI so}", "added", (json_int_t)review->added, "modified",
                           (json_int_t)review->modified, "deleted", (json_int_t)review->deleted, "flagged", flagged));
}
