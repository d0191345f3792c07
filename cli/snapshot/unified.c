#include "cli/snapshot/unified.h"

#include "cli/ui/output.h"
#include "lib/base/text.h"

enum { CONTEXT_LINES = 3 };

typedef struct {
    FILE *stream;
    const char *plain, *bold, *red, *green, *cyan;
} Printer;

// As git writes a name: in quotes and with C's escapes if it has anything odd.
static char *quote_name(const char *prefix, const char *path) {
    AUTO_FREE char *escaped = text_escape(path);
    if (strcmp(escaped, path) == 0 && !strpbrk(path, "\"\\"))
        return string_format("%s%s", prefix, path);
    AUTO_BUFFER Buffer quoted = {0};
    for (const unsigned char *at = (const unsigned char *)path; *at; at++) {
        if (*at < ' ' || *at > '~')
            text_append(&quoted, "\\%03o", *at);
        else
            text_append(&quoted, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
    return string_format("\"%s%s\"", prefix, buffer_text(&quoted));
}

// Tabs and the line's own ending stay as they are.
static void print_line(const Printer *printer, const char *colour, char sign, const DiffLine *line) {
    bool is_whole = line->text[line->length - 1] == '\n';
    bool has_return = is_whole && line->length > 1 && line->text[line->length - 2] == '\r';
    AUTO_FREE char *text = string_format("%.*s", (int)(line->length - is_whole - has_return), line->text);
    fprintf(printer->stream, "%s%c", colour, sign);
    for (char *rest = text; rest;) {
        AUTO_FREE char *safe = text_escape(strsep(&rest, "\t"));
        fprintf(printer->stream, "%s%s", safe, rest ? "\t" : "");
    }
    fprintf(printer->stream, "%s%s\n%s", colour[0] ? printer->plain : "", has_return ? "\r" : "",
            is_whole ? "" : "\\ No newline at end of file\n");
}

typedef struct {
    size_t before, after;
} Position;

static bool differs_at(const DiffText *lines, size_t index) {
    return index < lines->count && lines->items[index].differs;
}

// Moves over the lines that the sides share, and returns how many there were.
static size_t skip_shared(const DiffText *before, const DiffText *after, Position *at) {
    size_t count = 0;
    for (; at->before < before->count && !differs_at(before, at->before) && !differs_at(after, at->after); count++)
        *at = (Position){at->before + 1, at->after + 1};
    return count;
}

static void print_hunk(const Printer *printer, const DiffText *before, const DiffText *after, Position at,
                       Position end) {
    fprintf(printer->stream, "%s@@ -%zu,%zu +%zu,%zu @@%s\n", printer->cyan, at.before + (end.before > at.before),
            end.before - at.before, at.after + (end.after > at.after), end.after - at.after, printer->plain);
    while (at.before < end.before || at.after < end.after) {
        if (differs_at(before, at.before)) {
            print_line(printer, printer->red, '-', &before->items[at.before++]);
        } else if (differs_at(after, at.after)) {
            print_line(printer, printer->green, '+', &after->items[at.after++]);
        } else {
            print_line(printer, "", ' ', &before->items[at.before++]);
            at.after++;
        }
    }
}

static size_t context_of(size_t shared) {
    return shared < CONTEXT_LINES ? shared : CONTEXT_LINES;
}

static void print_hunks(const Printer *printer, const DiffText *before, const DiffText *after) {
    Position at = {0};
    size_t shared = skip_shared(before, after, &at);
    Position start = {at.before - context_of(shared), at.after - context_of(shared)};
    while (at.before < before->count || at.after < after->count) {
        while (differs_at(before, at.before))
            at.before++;
        while (differs_at(after, at.after))
            at.after++;
        Position end = at;
        shared = skip_shared(before, after, &at);
        // Two changes whose contexts would touch share a hunk.
        if (shared <= 2 * CONTEXT_LINES && (at.before < before->count || at.after < after->count))
            continue;
        print_hunk(printer, before, after, start,
                   (Position){end.before + context_of(shared), end.after + context_of(shared)});
        start = (Position){at.before - context_of(shared), at.after - context_of(shared)};
    }
}

static unsigned full_mode(const Entry *entry) {
    return entry->kind == ENTRY_LINK ? S_IFLNK : S_IFREG | entry->mode;
}

static bool print_file(const Printer *printer, const Review *review, const Change *change, Error *error) {
    const Entry *old = &change->before, *new = &change->after;
    AUTO_FREE char *old_name = quote_name("a/", change->path);
    AUTO_FREE char *new_name = quote_name("b/", change->path);
    if (entry_is_folder(old) || entry_is_folder(new)) {
        fprintf(printer->stream, "%sFolder %s %s", printer->bold, new->kind ? new_name : old_name, change_word(change));
        if (old->kind && new->kind)
            fprintf(printer->stream, ": mode %o to %o", old->mode, new->mode);
        fprintf(printer->stream, "%s\n", printer->plain);
        return true;
    }
    AUTO_DIFF_TEXT DiffText before = {0}, after = {0};
    const char *remark = NULL;
    if (!review_read(review, change, &before, &after, &remark, error))
        return false;
    fprintf(printer->stream, "%sdiff --git %s %s%s\n", printer->bold, old_name, new_name, printer->plain);
    if (!old->kind || !new->kind)
        fprintf(printer->stream, "%s file mode %o\n", new->kind ? "new" : "deleted", full_mode(new->kind ? new : old));
    else if (old->mode != new->mode)
        fprintf(printer->stream, "old mode %o\nnew mode %o\n", full_mode(old), full_mode(new));
    if (remark && (old->omitted || new->omitted || !hash_equal(&old->hash, &new->hash)))
        fprintf(printer->stream, "Files %s and %s differ (%s)\n", old->kind ? old_name : "/dev/null",
                new->kind ? new_name : "/dev/null", remark);
    if (before.differing + after.differing == 0)
        return true;
    // The tab tells patch where a name with spaces ends.
    const char *suffix = strchr(change->path, ' ') ? "\t" : "";
    fprintf(printer->stream, "%s--- %s%s%s\n", printer->bold, old->kind ? old_name : "/dev/null", suffix,
            printer->plain);
    fprintf(printer->stream, "%s+++ %s%s%s\n", printer->bold, new->kind ? new_name : "/dev/null", suffix,
            printer->plain);
    print_hunks(printer, &before, &after);
    return true;
}

static void print_rename(const Printer *printer, const char *source, const char *target) {
    AUTO_FREE char *old_name = quote_name("a/", source);
    AUTO_FREE char *new_name = quote_name("b/", target);
    AUTO_FREE char *from = quote_name("", source);
    AUTO_FREE char *to = quote_name("", target);
    fprintf(printer->stream, "%sdiff --git %s %s%s\nsimilarity index 100%%\nrename from %s\nrename to %s\n",
            printer->bold, old_name, new_name, printer->plain, from, to);
}

bool unified_print(const Review *review, FILE *stream, FILE *terminal, Error *error) {
    Printer printer = {
        .stream = stream,
        .plain = output_colour(terminal, COLOUR_NONE),
        .bold = output_colour(terminal, COLOUR_BOLD),
        .red = output_colour(terminal, COLOUR_RED),
        .green = output_colour(terminal, COLOUR_GREEN),
        .cyan = output_colour(terminal, COLOUR_CYAN),
    };
    for (size_t i = 0; i < review->changes.count && !ferror(stream); i++) {
        Change change;
        const char *source = NULL;
        if (!review_get(review, i, &change, &source))
            continue;
        if (source) {
            print_rename(&printer, source, change.path);
            continue;
        }
        // A change of kind is shown as a deletion and an addition, as git shows it.
        if (change.before.kind && change.after.kind && change.before.kind != change.after.kind) {
            if (!print_file(&printer, review, &(Change){change.path, change.before}, error))
                return false;
            change.before = (Entry){0};
        }
        if (!print_file(&printer, review, &change, error))
            return false;
    }
    return true;
}
