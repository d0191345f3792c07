#include "cli/snapshot/diffstat.h"

#include <stdlib.h>
#include <string.h>

#include "cli/ui/output.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { NAME_COLUMNS = 48, BAR_COLUMNS = 20, TOTALS_MAX_BYTES = 32 << 20 };

typedef struct {
    char *name, *remark;
    size_t insertions, deletions;
} StatRow;

static char *describe_without_lines(const Change *change, const char *remark) {
    const Entry *before = &change->before, *after = &change->after;
    AUTO_FREE char *old_size = units_format_size(before->size);
    AUTO_FREE char *new_size = units_format_size(after->size);
    bool has_same_contents = !before->omitted && (entry_is_folder(before) || hash_equal(&before->hash, &after->hash));
    if (before->kind == after->kind && before->mode != after->mode && has_same_contents)
        return string_format("mode %o to %o", before->mode, after->mode);
    if (!remark)
        return string_copy(change_word(change));
    if (before->kind && after->kind)
        return string_format("%s, %s to %s", remark, old_size, new_size);
    return string_format("%s, %s %s", remark, before->kind ? old_size : new_size, change_word(change));
}

static bool count_lines(const Review *review, const Change *change, const char *source, StatRow *row, Error *error) {
    if (source) {
        AUTO_FREE char *names = string_format("%s => %s", source, change->path);
        *row = (StatRow){.name = text_escape(names), .remark = string_copy("renamed")};
        return true;
    }
    AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
    const char *remark = NULL;
    if (!review_read(review, change, &before, &after, &remark, error))
        return false;
    AUTO_FREE char *name = text_escape(change->path);
    bool is_folder = entry_is_folder(change->after.kind ? &change->after : &change->before);
    *row = (StatRow){
        .name = string_format("%s%s", name, is_folder ? "/" : ""),
        .insertions = after.differing,
        .deletions = before.differing,
    };
    if (row->insertions + row->deletions == 0)
        row->remark = describe_without_lines(change, remark);
    return true;
}

// One for each UTF-8 character.
static int count_columns(const char *text) {
    return (int)text_count_characters(text, strlen(text));
}

static void print_bar(FILE *stream, FILE *terminal, size_t count, size_t largest, char sign) {
    if (count == 0)
        return;
    // Scaled so that the largest fits, and rounded up so that no bar vanishes.
    size_t length = largest > BAR_COLUMNS ? (count * BAR_COLUMNS + largest - 1) / largest : count;
    fputs(output_colour(terminal, sign == '+' ? COLOUR_GREEN : COLOUR_RED), stream);
    for (size_t i = 0; i < length; i++)
        fputc(sign, stream);
    fputs(output_colour(terminal, COLOUR_NONE), stream);
}

static void print_rows(const StatRow *rows, size_t count, FILE *stream, FILE *terminal) {
    int width = 0;
    size_t largest = 0;
    for (const StatRow *row = rows; row < rows + count; row++) {
        int columns = count_columns(row->name);
        if (columns > width && columns <= NAME_COLUMNS)
            width = columns;
        if (row->insertions + row->deletions > largest)
            largest = row->insertions + row->deletions;
    }
    for (const StatRow *row = rows; row < rows + count; row++) {
        int padding = width - count_columns(row->name);
        fprintf(stream, " %s%*s | %s", row->name, padding > 0 ? padding : 0, "", row->remark ? row->remark : "");
        if (!row->remark)
            fprintf(stream, "%*zu ", snprintf(NULL, 0, "%zu", largest), row->insertions + row->deletions);
        print_bar(stream, terminal, row->insertions, largest, '+');
        print_bar(stream, terminal, row->deletions, largest, '-');
        fputc('\n', stream);
    }
}

static void print_totals(FILE *stream, size_t files, size_t insertions, size_t deletions) {
    fprintf(stream, " %zu file%s changed", files, files == 1 ? "" : "s");
    if (insertions)
        fprintf(stream, ", %zu insertion%s(+)", insertions, insertions == 1 ? "" : "s");
    if (deletions)
        fprintf(stream, ", %zu deletion%s(-)", deletions, deletions == 1 ? "" : "s");
    fputc('\n', stream);
}

bool diffstat_print(const Review *review, FILE *stream, FILE *terminal, size_t max_rows, Error *error) {
    AUTO_FREE StatRow *rows = memory_allocate(review->changes.count + 1, sizeof *rows);
    size_t files = 0, counted = 0, insertions = 0, deletions = 0;
    uint64_t unlisted_bytes = 0;
    bool read = true;
    for (size_t i = 0; i < review->changes.count && read; i++) {
        Change change;
        const char *source = NULL;
        if (!review_get(review, i, &change, &source))
            continue;
        // What is not listed is read only for the totals, which are not worth a long wait. Each file counts as at least
        // a block.
        if (files >= max_rows)
            unlisted_bytes += 4096 + change.before.size + change.after.size;
        files++;
        if (unlisted_bytes > TOTALS_MAX_BYTES)
            continue;
        read = count_lines(review, &change, source, &rows[counted], error);
        insertions += rows[counted].insertions;
        deletions += rows[counted].deletions;
        counted++;
    }
    if (read && files) {
        print_rows(rows, files < max_rows ? files : max_rows, stream, terminal);
        if (max_rows < files)
            fprintf(stream, " ... and %zu more\n", files - max_rows);
        print_totals(stream, files, counted == files ? insertions : 0, counted == files ? deletions : 0);
    }
    for (size_t i = 0; i < counted; i++) {
        free(rows[i].name);
        free(rows[i].remark);
    }
    return read;
}
