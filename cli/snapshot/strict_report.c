// What the person is told of the parts of a repository that do not come back.
#include <stdarg.h>
#include <stdlib.h>

#include "cli/snapshot/strict_parts.h"
#include "cli/ui/output.h"
#include "lib/base/path.h"

enum { MAX_LINES = 12, MAX_TEXT_BYTES = 1024 };

void strict_note(StrictNotes *notes, const char *path, const char *format, ...) {
    char text[MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    // The array doubles whenever the count is a power of two.
    if ((notes->count & (notes->count - 1)) == 0)
        notes->items = memory_resize(notes->items, 2 * notes->count + 1, sizeof *notes->items);
    notes->items[notes->count++] = (StrictNote){string_copy(path), string_copy(text)};
}

void strict_leave(StrictRepository *repository, const char *path, const char *format, ...) {
    char text[MAX_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO_FREE char *whole = strict_join(repository->path, path);
    strict_note(&repository->report.left, whole, "%s", text);
}

static void extend(StrictNotes *notes, const StrictNotes *more) {
    for (size_t i = 0; i < more->count; i++)
        strict_note(notes, more->items[i].path, "%s", more->items[i].text);
}

void strict_report_extend(StrictReport *report, const StrictReport *more) {
    extend(&report->left, &more->left);
    extend(&report->pending, &more->pending);
    extend(&report->unfinished, &more->unfinished);
}

static bool lies_in(const char *path, const char *folder) {
    return strcmp(folder, ".") == 0 || path_below(path, folder);
}

static bool is_asked_for(const StrictNote *note, const StringList *paths) {
    for (size_t i = 0; i < paths->count; i++)
        if (lies_in(note->path, paths->items[i]) || lies_in(paths->items[i], note->path))
            return true;
    return paths->count == 0;
}

static void print_notes(const StrictNotes *notes, const StringList *paths, Colour colour, const char *heading) {
    size_t found = 0;
    for (const StrictNote *note = notes->items; note < notes->items + notes->count; note++) {
        if (!is_asked_for(note, paths))
            continue;
        if (found == 0)
            output_line(stdout, colour, "%s", heading);
        if (++found <= MAX_LINES)
            output_line(stdout, COLOUR_NONE, "  %s (%s)", note->path, note->text);
    }
    if (found > MAX_LINES)
        output_line(stdout, COLOUR_NONE, "  ... and %zu more", found - MAX_LINES);
}

void strict_report_print(const StrictReport *report, const StringList *paths, const char *session) {
    AUTO_FREE char *left = string_format(
        "Left behind, since only a repository's data comes back (`sandvault diff --all %s` shows them):", session);
    print_notes(&report->left, paths, COLOUR_YELLOW, left);
    print_notes(&report->unfinished, paths, COLOUR_YELLOW, "Unfinished, and git cannot continue it here:");
    print_notes(&report->pending, paths, COLOUR_RED,
                "Not applied, since it could not be checked. It stays pending (--force goes on without it):");
}

bool strict_report_has_pending(const StrictReport *report, const StringList *paths) {
    for (size_t i = 0; i < report->pending.count; i++)
        if (is_asked_for(&report->pending.items[i], paths))
            return true;
    return false;
}

static const StrictNote *find(const StrictNotes *notes, const char *path) {
    for (const StrictNote *note = notes->items; note < notes->items + notes->count; note++)
        if (lies_in(path, note->path) || lies_in(note->path, path))
            return note;
    return NULL;
}

const StrictNote *strict_report_find(const StrictReport *report, const char *path) {
    const StrictNote *note = find(&report->pending, path);
    return note ? note : find(&report->left, path);
}

static void notes_free(StrictNotes *notes) {
    for (size_t i = 0; i < notes->count; i++) {
        free(notes->items[i].path);
        free(notes->items[i].text);
    }
    free(notes->items);
}

void strict_report_free(StrictReport *report) {
    notes_free(&report->left);
    notes_free(&report->pending);
    notes_free(&report->unfinished);
    list_free(&report->vetted);
    *report = (StrictReport){0};
}
