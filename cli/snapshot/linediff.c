// The greedy algorithm of Myers, "An O(ND) Difference Algorithm and Its Variations", with a bound on D.
#include "cli/snapshot/linediff.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

// A round finds at most MAX_EDITS edits, and the next goes on from there. What the last has not reached counts as
// changed.
enum { MAX_EDITS = 1000, MAX_ROUNDS = 200, UNREACHED = -1 };

// The lines that the other text has too. The rest differ, whatever the search finds.
typedef struct {
    uint64_t *keys;
    DiffLine **lines;
    int count;
} Side;

static void side_free(Side *side) {
    free(side->keys);
    free(side->lines);
}

// Splits a text into lines, and returns a hash of each. The hash has a secret key, so that no text can be written to
// make two different lines pass for the same.
static uint64_t *split(DiffText *lines, const unsigned char *secret) {
    const char *text = buffer_text(&lines->bytes), *end = text + lines->bytes.length;
    size_t capacity = 1;
    for (const char *at = text; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        capacity++;
    lines->items = memory_allocate(capacity, sizeof *lines->items);
    uint64_t *keys = memory_allocate(capacity, sizeof *keys);
    while (text < end) {
        const char *newline = memchr(text, '\n', (size_t)(end - text));
        size_t length = (size_t)((newline ? newline + 1 : end) - text);
        lines->items[lines->count] = (DiffLine){text, length, .differs = true};
        crypto_shorthash((unsigned char *)&keys[lines->count], (const unsigned char *)text, length, secret);
        lines->count++;
        text += length;
    }
    lines->differing = lines->count;
    return keys;
}

static int compare_keys(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) - (*(const uint64_t *)left < *(const uint64_t *)right);
}

static Side shared_lines(DiffText *lines, const uint64_t *keys, const uint64_t *others, size_t other_count) {
    AUTO_FREE uint64_t *sorted = memory_allocate(other_count + 1, sizeof *sorted);
    memcpy(sorted, others, other_count * sizeof *sorted);
    qsort(sorted, other_count, sizeof *sorted, compare_keys);
    Side side = {
        .keys = memory_allocate(lines->count + 1, sizeof *keys),
        .lines = memory_allocate(lines->count + 1, sizeof(DiffLine *)),
    };
    for (size_t i = 0; i < lines->count; i++) {
        if (bsearch(&keys[i], sorted, other_count, sizeof *sorted, compare_keys)) {
            side.keys[side.count] = keys[i];
            side.lines[side.count++] = &lines->items[i];
        }
    }
    return side;
}

// Row `edits` of the table has an entry for each count of deletions: how far into `old` such a path gets.
static int *row(int *table, int edits) {
    return table + edits * (edits + 1) / 2;
}

// How far into `old` a path has got just after its last edit, which was a deletion if `*deleted`.
static int step_into(int *table, int edits, int deletions, const Side *old, const Side *new, bool *deleted) {
    if (edits == 0)
        return 0;
    const int *above = row(table, edits - 1);
    int by_deleting = deletions > 0 && above[deletions - 1] != UNREACHED ? above[deletions - 1] + 1 : UNREACHED;
    int by_inserting = deletions < edits ? above[deletions] : UNREACHED;
    // Neither edit may run past the end of its text.
    if (by_deleting > old->count)
        by_deleting = UNREACHED;
    if (by_inserting + edits - 2 * deletions > new->count)
        by_inserting = UNREACHED;
    *deleted = by_deleting > by_inserting;
    return *deleted ? by_deleting : by_inserting;
}

// Follows a path back to its start, and marks as unchanged the lines that it pairs after each edit.
static void mark_path(int *table, int edits, int deletions, const Side *old, const Side *new) {
    for (; edits >= 0; edits--) {
        bool deleted = false;
        for (int x = step_into(table, edits, deletions, old, new, &deleted); x < row(table, edits)[deletions]; x++) {
            old->lines[x]->differs = false;
            new->lines[x + edits - 2 * deletions]->differs = false;
        }
        if (deleted)
            deletions--;
    }
}

// Pairs lines up to the ends, or as far as MAX_EDITS reach, and drops those lines from both sides.
static void pair_some(int *table, Side *old, Side *new) {
    int best_x = 0, best_y = 0, best_edits = 0, best_deletions = 0;
    for (int edits = 0; edits <= MAX_EDITS && (edits == 0 || best_x + best_y < old->count + new->count); edits++) {
        for (int deletions = 0; deletions <= edits; deletions++) {
            int x = step_into(table, edits, deletions, old, new, &(bool){false});
            int y = x + edits - 2 * deletions;
            while (x != UNREACHED && x < old->count && y < new->count && old->keys[x] == new->keys[y]) {
                x++;
                y++;
            }
            row(table, edits)[deletions] = x;
            if (x != UNREACHED && x + y > best_x + best_y) {
                best_x = x;
                best_y = y;
                best_edits = edits;
                best_deletions = deletions;
            }
        }
    }
    mark_path(table, best_edits, best_deletions, old, new);
    *old = (Side){old->keys + best_x, old->lines + best_x, old->count - best_x};
    *new = (Side){new->keys + best_y, new->lines + best_y, new->count - best_y};
}

void linediff_compare(DiffText *before, DiffText *after) {
    unsigned char secret[crypto_shorthash_KEYBYTES];
    crypto_shorthash_keygen(secret);
    AUTO_FREE uint64_t *old_keys = split(before, secret);
    AUTO_FREE uint64_t *new_keys = split(after, secret);
    AUTO(side_free) Side old = shared_lines(before, old_keys, new_keys, after->count);
    AUTO(side_free) Side new = shared_lines(after, new_keys, old_keys, before->count);
    AUTO_FREE int *table = memory_resize(NULL, (MAX_EDITS + 1) * (MAX_EDITS + 2) / 2, sizeof *table);
    Side old_rest = old, new_rest = new;
    for (int round = 0; round < MAX_ROUNDS && old_rest.count && new_rest.count; round++)
        pair_some(table, &old_rest, &new_rest);
    for (int i = 0; i < old.count; i++) {
        before->differing -= !old.lines[i]->differs;
        after->differing -= !old.lines[i]->differs;
    }
}

void linediff_free(DiffText *lines) {
    buffer_free(&lines->bytes);
    free(lines->items);
    *lines = (DiffText){0};
}
