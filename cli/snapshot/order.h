// The order in which the steps of a merge are carried out. Each stage reaches the disk before the next begins, so that
// after a kill or a power cut at any point a repository is valid, and a database never meets another's journal.
#pragma once

#include "cli/snapshot/merge.h"

typedef enum {
    STAGE_CLEAR, // deletions come first: they free space, and a name may differ from its successor only in letter case
    STAGE_FILES, // folders and ordinary files; a repository's objects, packs and tables, to which nothing points yet
    // A database is absent while its journals change. No program can then take half of it for the whole.
    STAGE_DATABASE_OUT,
    STAGE_JOURNALS,
    STAGE_DATABASE_IN,
    STAGE_PACK_INDEXES, // git sees a pack once it has an index
    STAGE_OUR_BRANCHES, // they keep the commits that other refs are about to give up
    STAGE_REFS,         // loose refs, logs, settings and caches
    STAGE_LISTS,        // packed-refs, tables.list and the index
    STAGE_HEAD,
    STAGE_OLD_REFS, // deletions in a repository, from what points to what is pointed at
    STAGE_OLD_PACK_INDEXES,
    STAGE_OLD_OBJECTS,
    STAGE_COUNT,
} Stage;

typedef struct {
    Stage removal, creation; // when what is there now goes, and when what `to` says is made
    size_t unit;             // a step that stands for the repository or database that needs this one; 0 for none
} StepOrder;

// Whether what is there must go before what `to` says can be made. A file that replaces a file does so by a rename,
// and a folder that replaces a folder is the same folder.
bool order_needs_removal(const MergeStep *step);
// One for each step. It may give VERDICT_DO to the main file of a database.
StepOrder *order_steps(Merge *merge);
