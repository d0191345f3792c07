#include "helper/inside/ps/ps.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"

#define PLAIN_FORMAT "pid tty time command=CMD"
#define FULL_FORMAT "uid pid ppid cpu=C start=STIME tty time command=CMD"
#define JOB_FORMAT "user pid ppid pgid sess state tt time command"
#define LONG_FORMAT "uid pid ppid cpu pri nice vsz=SZ rss state=S tty time command=CMD"
#define USER_FORMAT "user pid %cpu %mem vsz rss tt state start time command"

// In the old style, with no dash, u is a format and e would show environments.
#define LETTERS "AacefjlmrwxO:o:g:p:t:U:u:"
#define OLD_LETTERS "AacjlmruwxO:o:p:t:U:"

static bool add_columns(PsOptions *options, const char *format, Error *error) {
    AUTO_LIST StringList names = {0};
    options_split(&names, format);
    for (size_t i = 0; i < names.count; i++) {
        char *heading = strchr(names.items[i], '=');
        if (heading)
            *heading++ = '\0';
        const Column *column = column_find(names.items[i], error);
        if (!column)
            return false;
        if (options->headings.count == PS_MAX_COLUMNS)
            return error_set(error, "over the limit of %d columns", PS_MAX_COLUMNS);
        options->columns[options->headings.count] = column;
        list_add(&options->headings, heading ? heading : column->heading);
    }
    return true;
}

static bool take_option(PsOptions *options, char letter, const char *value, Error *error) {
    switch (letter) {
    case 'A':
    case 'a':
    case 'e':
        options->shows_all = true;
        return true;
    case 'c':
        options->shows_names_alone = true;
        return true;
    case 'm':
    case 'r':
        options->order = letter == 'm' ? ORDER_BY_MEMORY : ORDER_BY_CPU;
        return true;
    case 'f':
        return add_columns(options, FULL_FORMAT, error);
    case 'j':
        return add_columns(options, JOB_FORMAT, error);
    case 'l':
        return add_columns(options, LONG_FORMAT, error);
    case 'o':
        return add_columns(options, value, error);
    case 'O': {
        AUTO_FREE char *format = string_format("pid %s tt state time command", value);
        return add_columns(options, format, error);
    }
    case 'g':
        return selection_add(&options->selection, BY_GROUP, value, error);
    case 'p':
        return selection_add(&options->selection, BY_PID, value, error);
    case 't':
        return selection_add(&options->selection, BY_TERMINAL, value, error);
    case 'u':
    case 'U':
        return selection_add(&options->selection, BY_USER, value, error);
    default:
        return true; // w and x: no line is ever cut, and no process is left out for lack of a terminal
    }
}

static bool take_cluster(PsOptions *options, OptionReader *reader, bool is_old_style, Error *error) {
    while (reader->cluster && *reader->cluster) {
        char letter = '\0';
        const char *value = NULL;
        if (!options_next(reader, is_old_style ? OLD_LETTERS : LETTERS, &letter, &value, error))
            return false;
        if (is_old_style && letter == 'u') {
            letter = 'o';
            value = USER_FORMAT;
        }
        if (!take_option(options, letter, value, error))
            return false;
    }
    return true;
}

// These come from Linux's ps, and agents type them on a Mac too.
static bool take_long_option(PsOptions *options, OptionReader *reader, const char *word, Error *error) {
    if (strcmp(word, "--no-headers") == 0 || strcmp(word, "--no-heading") == 0) {
        options->hides_headings = true;
        return true;
    }
    size_t length = strcspn(word, "=");
    AUTO_FREE char *name = string_format("%.*s", (int)length, word);
    bool is_parent = strcmp(name, "--ppid") == 0;
    if (!is_parent && strcmp(name, "--pid") != 0)
        return error_set(error, "there is no option %s here", name);
    if (!word[length] && !*reader->words)
        return error_set(error, "%s needs a value", name);
    const char *value = word[length] ? word + length + 1 : *reader->words++;
    return selection_add(&options->selection, is_parent ? BY_PARENT : BY_PID, value, error);
}

static bool take_word(PsOptions *options, OptionReader *reader, Error *error) {
    const char *word = *reader->words++;
    if (text_starts_with(word, "--"))
        return take_long_option(options, reader, word, error);
    if (isdigit((unsigned char)word[0]) || !word[0])
        return selection_add(&options->selection, BY_PID, word, error);
    bool has_dash = word[0] == '-';
    reader->cluster = has_dash ? word + 1 : word;
    // By the letter, "-aux" asks for the user x. Nobody means that.
    return take_cluster(options, reader, !has_dash || text_starts_with(word, "-aux"), error);
}

bool ps_parse(char *const *words, PsOptions *options, Error *error) {
    OptionReader reader = {.words = words};
    while (*reader.words)
        if (!take_word(options, &reader, error))
            return false;
    if (options->headings.count == 0)
        return add_columns(options, PLAIN_FORMAT, error);
    return true;
}

static bool is_shown(const PsOptions *options, const Process *process) {
    // Only where its ID is named, so that a list which is piped to kill never has the guest in it.
    if (process->is_guest) {
        AUTO_FREE char *pid = string_format("%d", process->pid);
        return list_contains(&options->selection.wanted[BY_PID], pid);
    }
    if (options->shows_all || selection_count(&options->selection) == 0)
        return true;
    return selection_count_met(&options->selection, process) > 0;
}

static int compare_cpu(const void *first, const void *second) {
    const Process *one = first, *other = second;
    return (one->cpu_ms < other->cpu_ms) - (one->cpu_ms > other->cpu_ms);
}

static int compare_memory(const void *first, const void *second) {
    const Process *one = first, *other = second;
    return (one->resident_bytes < other->resident_bytes) - (one->resident_bytes > other->resident_bytes);
}

static void add_row(const PsOptions *options, Process process, StringList *cells) {
    if (options->shows_names_alone) {
        process.program = process.name;
        process.command_line = process.name;
    }
    for (size_t i = 0; i < options->headings.count; i++) {
        AUTO_FREE char *text = options->columns[i]->show(&process);
        list_adopt(cells, text_escape(text));
    }
}

// `cells` holds one row after another.
static void lay_out(const PsOptions *options, const StringList *cells, Buffer *listing) {
    size_t count = options->headings.count;
    int widths[PS_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < cells->count; i++) {
        int length = (int)strlen(cells->items[i]), least = abs(options->columns[i % count]->width);
        int needed = length > least ? length : least;
        if (needed > widths[i % count])
            widths[i % count] = needed;
    }
    for (size_t i = 0; i < cells->count; i++) {
        bool is_last = i % count == count - 1;
        int width = widths[i % count];
        if (options->columns[i % count]->width < 0)
            width = is_last ? 0 : -width;
        text_append(listing, "%*s%c", width, cells->items[i], is_last ? '\n' : ' ');
    }
}

size_t ps_list(const PsOptions *options, ProcessTable *table, Buffer *listing) {
    if (options->order != ORDER_BY_PID)
        qsort(table->items, table->count, sizeof *table->items,
              options->order == ORDER_BY_CPU ? compare_cpu : compare_memory);
    AUTO_LIST StringList cells = {0};
    AUTO_FREE char *headings = list_join(&options->headings, "");
    if (headings[0] && !options->hides_headings)
        list_extend(&cells, &options->headings);
    size_t shown = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (!is_shown(options, &table->items[i]))
            continue;
        add_row(options, table->items[i], &cells);
        shown++;
    }
    lay_out(options, &cells, listing);
    return shown;
}

void ps_options_free(PsOptions *options) {
    selection_free(&options->selection);
    list_free(&options->headings);
}
