// The list of what differs between two snapshots, and patching a snapshot with such a list.
#pragma once

#include "cli/snapshot/listing.h"

#define AUTO_CHANGES AUTO(changes_free)

typedef struct {
    char *path;
    Entry before, after; // either may be absent
} Change;

// Start one as `AUTO_CHANGES ChangeList changes = {0}`.
typedef struct {
    Change *items;
    size_t count;
} ChangeList;

// Every path whose kind, mode or contents differ, each folder before what it holds. A folder that was added or deleted
// is listed with all that is in it.
bool changes_between(ObjectStore *store, const Snapshot *before, const Snapshot *after, ChangeList *changes,
                     Error *error);
// Whether anything below two entries for one path could differ.
bool changes_lie_below(const Entry *before, const Entry *after);
// `before` may be NULL.
void changes_add(ChangeList *changes, const char *path, const Entry *before, const Entry *after);
// Makes `result` from `base` by setting each path to its `after`. A folder keeps what it held unless it is
// ENTRY_OPAQUE, and its hash is ignored. The list may be hostile and in any order, and is left sorted. It is refused if
// a path is repeated, is not plainly relative or lies in no folder, or if contents are not in the store. A file loses
// its setuid and setgid bits.
bool changes_patch(ObjectStore *store, const Snapshot *base, ChangeList *changes, Snapshot *result, Error *error);
// "added", "modified" or "deleted".
const char *change_word(const Change *change);
void changes_free(ChangeList *changes);
