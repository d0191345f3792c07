#include "cli/snapshot/flagged.h"

#include <stdlib.h>
#include <string.h>

#include "lib/base/path.h"
#include "lib/base/text.h"

enum { MAX_LINES = 30, MAX_APART = 8, MAX_NAMED = 12 };

// A tool's folder or one of packages, if the path lies in one. Else the folder that holds it.
static size_t find_folder_length(const char *path) {
    size_t length = 0;
    for (const char *name = path, *slash = NULL; (slash = strchr(name, '/')); name = slash + 1) {
        length = (size_t)(slash - path);
        AUTO_FREE char *folder = string_format("%.*s", (int)(slash - name), name);
        if (path[0] != '/' && (folder[0] == '.' || risk_is_package_folder(folder)))
            break;
    }
    return length;
}

void flagged_add(FlaggedList *list, const char *path, Risk risk, const char *reason) {
    // The array doubles whenever the count is a power of two.
    if ((list->count & (list->count - 1)) == 0)
        list->items = memory_resize(list->items, 2 * list->count + 1, sizeof *list->items);
    list->items[list->count++] =
        (Flagged){string_copy(path), string_copy(reason), risk, find_folder_length(path), .count = 1};
}

static void free_line(Flagged *line) {
    free(line->path);
    free(line->reason);
    free(line->others);
}

static int compare_paths(const void *first, const void *second) {
    return strcmp(((const Flagged *)first)->path, ((const Flagged *)second)->path);
}

// 0 for two that may share a line. Risk lists the gravest first.
static int compare_kinds(const Flagged *first, const Flagged *second) {
    if (first->risk != second->risk)
        return first->risk < second->risk ? -1 : 1;
    if (first->folder_length != second->folder_length)
        return first->folder_length < second->folder_length ? -1 : 1;
    int order = strncmp(first->path, second->path, first->folder_length);
    return order ? order : strcmp(first->reason, second->reason);
}

static int compare_gravity(const void *first, const void *second) {
    int order = compare_kinds(first, second);
    return order ? order : compare_paths(first, second);
}

// Makes the first of the lines stand for all, and frees the others.
static void join_lines(Flagged *lines, size_t count) {
    AUTO_BUFFER Buffer others = {0};
    text_append(&others, "%zu more in %.*s:", count - 1, (int)lines->folder_length, lines->path);
    for (size_t i = 1; i < count; i++) {
        if (i <= MAX_NAMED)
            text_append(&others, "%s %s", i > 1 ? "," : "", path_name(lines[i].path));
        free_line(&lines[i]);
    }
    lines->others = string_format("%s%s", others.data, count - 1 > MAX_NAMED ? ", ..." : "");
    lines->count = count;
}

static void join_alike(FlaggedList *list) {
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        Flagged *line = &list->items[first];
        while (end < list->count && compare_kinds(line, &list->items[end]) == 0)
            end++;
        // Every installer fills a folder on PATH.
        size_t count = end - first, most = line->risk == RISK_PROGRAM ? 1 : MAX_APART;
        if (line->folder_length && count > most) {
            join_lines(line, count);
            count = 1;
        }
        memmove(&list->items[kept], line, count * sizeof *line);
        kept += count;
    }
    list->count = kept;
}

// Lines are in order of gravity. Each kind of risk gets an equal share of them, and what one does not need goes to the
// rest.
static size_t drop_excess(FlaggedList *list) {
    size_t wanted[RISK_COUNT] = {0}, granted[RISK_COUNT] = {0}, total = 0;
    for (size_t i = 0; i < list->count; i++)
        wanted[list->items[i].risk]++;
    for (Risk risk = 0; total < MAX_LINES && total < list->count; risk = (risk + 1) % RISK_COUNT) {
        if (granted[risk] < wanted[risk]) {
            granted[risk]++;
            total++;
        }
    }
    size_t kept = 0, left_out = 0;
    for (Flagged *line = list->items; line < list->items + list->count; line++) {
        if (granted[line->risk]) {
            granted[line->risk]--;
            list->items[kept++] = *line;
        } else {
            left_out += line->count;
            free_line(line);
        }
    }
    list->count = kept;
    return left_out;
}

size_t flagged_shorten(FlaggedList *list) {
    if (list->count == 0)
        return 0;
    qsort(list->items, list->count, sizeof *list->items, compare_gravity);
    join_alike(list);
    size_t left_out = drop_excess(list);
    qsort(list->items, list->count, sizeof *list->items, compare_paths);
    return left_out;
}

void flagged_free(FlaggedList *list) {
    for (size_t i = 0; i < list->count; i++)
        free_line(&list->items[i]);
    free(list->items);
    *list = (FlaggedList){0};
}
