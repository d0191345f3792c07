#include "cli/snapshot/summary.h"

#include "cli/client/audit_report.h"
#include "cli/snapshot/diffstat.h"
#include "cli/ui/output.h"

enum { MOST_OMITTED = 8, MOST_FILES = 20, MOST_CONCERNS = 20, MOST_AUDITED = 100 };

void summary_print_omitted(const WalkReport *report) {
    const StringList *omitted = &report->omitted;
    AUTO_LIST StringList shown = {0};
    for (size_t i = 0; i < omitted->count && i < MOST_OMITTED; i++)
        list_add(&shown, omitted->items[i]);
    if (omitted->count > MOST_OMITTED)
        list_adopt(&shown,
                   string_format("and %zu more, which `sandvault snapshots ID` lists", omitted->count - MOST_OMITTED));
    AUTO_FREE char *names = list_join(&shown, ", ");
    if (omitted->count)
        output_notice("the snapshot leaves out %s", names);
}

bool summary_print_changes(const Review *review, const Operation *record, Error *error) {
    if (!review->changes.count && !review->folded.count) {
        output_notice("session %s changed no files", record->id);
        return true;
    }
    output_notice(operation_is_deferred(record) ? "session %s would change:" : "session %s changed:", record->id);
    if (!diffstat_print(review, stderr, stderr, MOST_FILES, error))
        return false;
    for (size_t i = 0; i < review->folded.count && i < MOST_FILES; i++)
        output_line(stderr, COLOUR_DIM, " %s", review->folded.items[i]);
    return true;
}

void summary_print_concerns(const Review *review) {
    static const char *const headings[CONCERN_COUNT] = {
        [CONCERN_CODE] = "these changes could run code outside the sandbox:",
        [CONCERN_PERMISSIONS] = "permissions were widened:",
        [CONCERN_HARD_LINK] = "written through a hard link, so the file's other names changed too:",
    };
    for (Concern concern = 0; concern < CONCERN_COUNT; concern++) {
        size_t found = 0;
        for (size_t i = 0; i < review->changes.count; i++) {
            const Change *change = &review->changes.items[i];
            AUTO_FREE char *words = concern_describe(review->store, change, concern);
            if (words && found++ == 0)
                output_notice("%s", headings[concern]);
            if (words && found <= MOST_CONCERNS)
                output_line(stderr, COLOUR_YELLOW, " ! %s (%s, %s)", change->path, change_word(change), words);
        }
        if (found > MOST_CONCERNS)
            output_line(stderr, COLOUR_YELLOW, " ! and %zu more, which `sandvault diff --json` flags",
                        found - MOST_CONCERNS);
    }
}

void summary_print_next(const Review *review, const Operation *record) {
    if (record->state == STATE_PENDING)
        output_notice(
            "the project is untouched: `sandvault diff %s` shows the changes, and `apply` or `discard` settles them",
            record->id);
    else if (review->changes.count || review->folded.count)
        output_notice("`sandvault diff` shows this, and `sandvault undo %s` takes it back", record->id);
}

void summary_audit(const Review *review, const Operation *record, const char *project) {
    json_t *flagged = json_array();
    for (Concern concern = 0; concern < CONCERN_COUNT; concern++) {
        for (size_t i = 0; i < review->changes.count && json_array_size(flagged) < MOST_AUDITED; i++) {
            const Change *change = &review->changes.items[i];
            AUTO_FREE char *words = concern_describe(review->store, change, concern);
            if (words)
                json_array_append_new(flagged,
                                      json_pack("{so ss}", "path", json_from_text(change->path), "reason", words));
        }
    }
    audit_report(AUDIT_SESSION_CHANGES, record->id, project,
                 json_pack("{sI sI sI so}", "added", (json_int_t)review->added, "modified",
                           (json_int_t)review->modified, "deleted", (json_int_t)review->deleted, "flagged", flagged));
}
