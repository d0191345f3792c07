#include "lib/dotenv/dotenv.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/base/trim.h"

#define BLANKS " \t\r"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.-"

static const char *skip_blanks(const char *at) {
    return at + strspn(at, BLANKS);
}

static const char *line_end(const char *at) {
    return at + strcspn(at, "\n");
}

// NULL if the quote at `opening` is never closed.
static const char *find_closing_quote(const char *opening) {
    for (const char *at = opening + 1; *at; at++) {
        if (*at == *opening)
            return at;
        if (at[0] == '\\' && at[1] && *opening != '\'')
            at++;
    }
    return NULL;
}

// A # in the middle of a word is part of it, as in a password.
static const char *read_bare_value(const char *start, DotenvEntry *entry) {
    const char *end = start;
    while (*end && *end != '\n' && !(*end == '#' && isblank((unsigned char)end[-1])))
        end++;
    entry->value = trim_end(start, (size_t)(end - start));
    return line_end(end);
}

// Returns the end of the value's last line.
static const char *read_value(const char *start, DotenvEntry *entry) {
    bool is_quoted = *start && strchr("\"'`", *start);
    const char *closing = is_quoted ? find_closing_quote(start) : NULL;
    if (!closing)
        return read_bare_value(start, entry);
    const char *rest = skip_blanks(closing + 1);
    // Readers disagree on what follows a closing quote, so all of it is taken for the value.
    if (*rest && !strchr("#\n", *rest)) {
        entry->value = trim_end(start, (size_t)(line_end(rest) - start));
        return line_end(rest);
    }
    entry->quote = *start;
    entry->value = string_format("%.*s", (int)(closing - start - 1), start + 1);
    return line_end(rest);
}

// Returns the end of the entry's last line.
static const char *read_entry(const char *line, DotenvEntry *entry) {
    const char *at = skip_blanks(line);
    if (!*at || strchr("#\n", *at)) {
        entry->kind = *at == '#' ? DOTENV_COMMENT : DOTENV_BLANK;
        return line_end(at);
    }
    entry->is_exported = text_starts_with(at, "export ");
    if (entry->is_exported)
        at = skip_blanks(at + strlen("export "));
    size_t length = strspn(at, NAME_CHARACTERS);
    const char *sign = skip_blanks(at + length);
    bool has_sign = sign[0] == '=' || text_starts_with(sign, ": ");
    if (length == 0 || !has_sign) {
        entry->kind = DOTENV_UNKNOWN;
        return line_end(at);
    }
    entry->kind = DOTENV_ASSIGNMENT;
    entry->name = string_format("%.*s", (int)length, at);
    return read_value(skip_blanks(sign + 1), entry);
}

// Of two assignments of one name, the later comes first.
static int compare_entries(const void *left, const void *right) {
    const DotenvEntry *first = *(const DotenvEntry *const *)left;
    const DotenvEntry *second = *(const DotenvEntry *const *)right;
    int order = strcmp(first->name, second->name);
    return order != 0 ? order : (first < second) - (first > second);
}

static void index_names(Dotenv *dotenv) {
    const DotenvEntry **sorted = memory_allocate(dotenv->count, sizeof(DotenvEntry *));
    size_t count = 0;
    for (size_t i = 0; i < dotenv->count; i++)
        if (dotenv->entries[i].name)
            sorted[count++] = &dotenv->entries[i];
    qsort(sorted, count, sizeof(DotenvEntry *), compare_entries);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || strcmp(sorted[i]->name, sorted[kept - 1]->name) != 0)
            sorted[kept++] = sorted[i];
    dotenv->by_name = sorted;
    dotenv->name_count = kept;
}

void dotenv_parse(const char *text, Dotenv *dotenv) {
    size_t lines = 1;
    for (const char *at = strchr(text, '\n'); at; at = strchr(at + 1, '\n'))
        lines++;
    dotenv->entries = memory_allocate(lines, sizeof *dotenv->entries);
    while (*text) {
        DotenvEntry *entry = &dotenv->entries[dotenv->count++];
        const char *end = read_entry(text, entry);
        entry->text = trim_end(text, (size_t)(end - text));
        text = *end ? end + 1 : end;
    }
    index_names(dotenv);
}

static int compare_name(const void *name, const void *entry) {
    return strcmp(name, (*(const DotenvEntry *const *)entry)->name);
}

const DotenvEntry *dotenv_find(const Dotenv *dotenv, const char *name) {
    if (dotenv->name_count == 0)
        return NULL;
    const DotenvEntry **found = bsearch(name, dotenv->by_name, dotenv->name_count, sizeof(DotenvEntry *), compare_name);
    return found ? *found : NULL;
}

void dotenv_free(Dotenv *dotenv) {
    for (size_t i = 0; i < dotenv->count; i++) {
        free(dotenv->entries[i].text);
        free(dotenv->entries[i].name);
        free(dotenv->entries[i].value);
    }
    free(dotenv->entries);
    free(dotenv->by_name);
    *dotenv = (Dotenv){0};
}
