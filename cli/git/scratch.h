// Running the caller's git on data that an agent may have written. Git obeys a repository's settings, hooks and
// pointers to other folders, so it never runs in a repository that an agent could write. It runs in a scratch
// repository in the caller's state folder, whose settings we write. cli/snapshot/git_copy.h fills one from a snapshot.
#pragma once

#include <time.h>

#include "cli/git/format.h"
#include "lib/base/list.h"

#define AUTO_GIT_SCRATCH AUTO(git_scratch_free)
// The arguments that follow "git", for a GitCommand.
#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

enum { GIT_SCRATCH_MAX_SECONDS = 1800, GIT_SCRATCH_MAX_OUTPUT_BYTES = 1 << 30 };

// Start one as `AUTO_GIT_SCRATCH GitScratch scratch = {0}`.
typedef struct {
    char *path; // of a bare repository
    int folder; // the same, open and locked
    char *program;
    GitFormat format;
    time_t time; // what git writes in logs and commits, so that it writes the same bytes each time; at first 1
} GitScratch;

typedef struct {
    const char *const *words;
    const Buffer *input;     // NULL for none
    const char *input_file;  // in place of `input`, a file in the scratch repository
    Buffer *output;          // is appended to; NULL to drop the output
    const char *output_file; // in place of `output`, a file to make in the scratch repository, of any size
    const char *git_folder;  // for a linked worktree, such as "worktrees/a"; NULL for the repository itself
    int *status;             // if not NULL, gets the exit status, and only one of 128 or more is a failure
} GitCommand;

// Makes an empty one, whose HEAD is an unborn branch. It fails as program_find does if there is no git to trust.
// Also removes those that killed processes left.
bool git_scratch_make(const GitFormat *format, GitScratch *scratch, Error *error);
// Lets git read the objects in another `objects` folder, whose path is absolute. Git adds and deletes nothing there.
bool git_scratch_borrow(const GitScratch *scratch, const char *objects, Error *error);
// Writes or replaces a file in it, and makes the folders above.
bool git_scratch_write(const GitScratch *scratch, const char *path, const void *bytes, size_t size, Error *error);
// Makes an empty file in the same way, and returns it open for writing, or -1.
int git_scratch_create(const GitScratch *scratch, const char *path, Error *error);
// Runs git with none of the caller's settings or variables, and with no hooks, transports or replaced objects. If git
// fails, the error holds the start of what it said, which may quote the agent.
bool git_scratch_run(const GitScratch *scratch, const GitCommand *command, Error *error);
// The same, and adds each line that git prints to `lines`. `input` may be NULL.
bool git_scratch_list(const GitScratch *scratch, const char *const *words, const Buffer *input, StringList *lines,
                      Error *error);
// Deletes it.
void git_scratch_free(GitScratch *scratch);
