// The open folders on the way from the top of a project to one step of a merge. No link is followed. Going through the
// steps in order, or in reverse, opens each folder once.
#pragma once

#include "cli/fs/copy.h"
#include "cli/snapshot/merge.h"

#define AUTO_CURSOR AUTO(cursor_close)

// Start one as `AUTO_CURSOR Cursor cursor = {.merge = merge, .project = project}`.
typedef struct {
    const Merge *merge;
    int project;
    size_t depth; // how many are open
    size_t steps[TREE_MAX_DEPTH + 2];
    Opened folders[TREE_MAX_DEPTH + 2];
} Cursor;

// The folder at a step's path, with its owner's rights raised until the cursor leaves it. It is valid until the cursor
// is next asked for a folder that is not below it. NULL, with errno, on failure.
Opened *cursor_enter(Cursor *cursor, size_t step);
// The descriptor of a folder at or above the one that was entered last.
int cursor_folder(const Cursor *cursor, size_t step);
void cursor_close(Cursor *cursor);
