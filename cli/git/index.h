// Git's index, read without running git: versions 2 to 4, either hash, split or sparse. See gitformat-index(5).
#pragma once

#include <stdint.h>

#include "cli/git/format.h"

#define AUTO_GIT_INDEX AUTO(git_index_free)

// The limit is for the file, and again for all its paths together.
enum { GIT_INDEX_MAX_BYTES = 1 << 30, GIT_INDEX_STATUS_BYTES = 40 };
enum {
    GIT_MODE_FOLDER = 040000,
    GIT_MODE_FILE = 0100644,
    GIT_MODE_PROGRAM = 0100755,
    GIT_MODE_LINK = 0120000,
    GIT_MODE_GITLINK = 0160000
};

typedef struct {
    char *path; // as the file has it, so it may lead anywhere. A folder of a sparse index ends with a slash.
    char id[GIT_ID_TEXT_BYTES];
    uint32_t mode;
    uint8_t stage; // 1 to 3 for the sides of a conflict
    bool assume_unchanged, skip_worktree, intent_to_add;
    unsigned char status[GIT_INDEX_STATUS_BYTES]; // what stat said, which spares git from reading the file
} GitIndexEntry;

// Start one as `AUTO_GIT_INDEX GitIndex index = {0}`.
typedef struct {
    GitIndexEntry *entries; // in order of path, then stage
    size_t count;
    bool is_sparse; // some entries may be folders
} GitIndex;

// Appends the contents of the file `name`, sharedindex.ID, which lies beside a split index.
typedef bool GitIndexLoader(void *context, const char *name, Buffer *contents, Error *error);

// Refuses a file that git would refuse, or could read in another way. The checksum is not checked, nor does git check
// it. `load` may be NULL, and a split index is then refused.
bool git_index_parse(const Buffer *bytes, size_t id_bytes, GitIndexLoader *load, void *context, GitIndex *index,
                     Error *error);
// The same for the file `index` in an open folder. A missing one has no entries.
bool git_index_read(int folder, size_t id_bytes, GitIndex *index, Error *error);
// By path, then stage.
int git_index_compare(const GitIndexEntry *first, const GitIndexEntry *second);
// Whether they agree in all but what stat said, which `git status` rewrites.
bool git_index_same_entry(const GitIndexEntry *first, const GitIndexEntry *second);
bool git_index_same(const GitIndex *first, const GitIndex *second);
// The second in which the entry says that its file was last written.
uint32_t git_index_modified(const GitIndexEntry *entry);
// Appends a file with these entries and no optional extension. Its checksum is zero: git reads such a file, and
// `git update-index --force-write-index` gives it the checksum that `git fsck` wants.
void git_index_format(const GitIndex *index, size_t id_bytes, Buffer *bytes);
void git_index_free(GitIndex *index);
