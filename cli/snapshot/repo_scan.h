// The repositories that a merge could touch: which of their files differ between its three snapshots, and who changed
// what. Git is not run. "The session" is whoever made the change between `from` and `to`, and "the person" whoever
// made `now` differ from both.
#pragma once

#include "cli/git/entries.h"
#include "cli/snapshot/git_copy.h"
#include "cli/snapshot/merge.h"

#define AUTO_REPO_SCAN AUTO(repo_scan_free)

typedef enum { SIDE_FROM, SIDE_TO, SIDE_NOW, SIDE_COUNT } Side;

// What a file in a repository goes with.
typedef enum {
    PART_OTHER,   // nothing: a hook, a list of patterns, an unknown file. The merge of files decides
    PART_FOLDER,  // one that git needs, or does not mind
    PART_OBJECT,  // and a pack's index, and git-lfs's objects
    PART_CACHE,   // what git has worked out from the objects
    PART_REFS,    // HEAD, refs and their logs, in either format
    PART_SHALLOW, // the commits whose parents are missing
    PART_INDEX,
    PART_STATE, // of an unfinished merge, rebase, cherry-pick or bisect
    PART_CONFIG,
    PART_POINTER,   // to a work tree, a common folder or borrowed objects
    PART_NOTE,      // can stay or go, with nothing lost
    PART_TEMPORARY, // a lock, or a file that git was still writing
} Part;

typedef struct GitFolder GitFolder;

typedef struct {
    char *path;
    Entry of[SIDE_COUNT];
    size_t parent, end; // `end` is one past the last path below this one
    GitFolder *folder;  // the innermost that this is or lies in, or NULL
    const char *inner;  // the path within that
    Part part;
    bool is_settled; // it is to become `target`, whatever is there now
    Entry target;
} RepoPath;

// A repository's own folder, or the folder of a linked worktree in it. Each has a HEAD and an index.
struct GitFolder {
    size_t at; // its place among the paths
    const char *path;
    Entry of[SIDE_COUNT];
    bool exists[SIDE_COUNT];
    GitFolder *repository;   // itself, unless it is a worktree's
    GitFolder *next;         // the repository's next worktree
    GitFolder *superproject; // of a submodule

    bool is_index_changed, is_state_changed; // by the session
    bool is_index_touched, is_state_touched; // by the person
    bool is_index_as_from;
    bool is_touched;    // the person has changed something that keeps this folder from being deleted
    bool is_held;       // its work tree stays, so it must too
    bool moves;         // its HEAD, index and state become those of `to`
    Entry merged_index; // if it is not absent, the index becomes this instead

    // The rest is for a repository, and covers its worktrees.
    GitFormat formats[SIDE_COUNT];
    bool is_changed;       // by the session
    bool are_refs_changed; // or an index, or anything else that takes git to merge
    bool is_used;          // it cannot just be restored
    bool is_cache_touched; // by the person
    bool has_new_commits;  // the person may have made some
    const char *lock;      // the path of one that a running git may hold
};

// Start one as `AUTO_REPO_SCAN RepoScan scan = {0}`.
typedef struct {
    ObjectStore *store;
    const MergeRequest *request;
    RepoReport *report;
    bool is_rebase;  // for repos_rebase: each requested repository is settled, even if `from` and `to` agree on it
    char *project;   // its real path
    RepoPath *paths; // the folders that differ, and the files that differ in repositories and new work trees
    size_t count;
    GitFolder **folders; // each before those that it holds
    size_t folder_count;
    ChangeList written; // what git wrote for us. It goes on top of the targets.
} RepoScan;

bool repo_scan_make(RepoScan *scan, Error *error);
// The next path after `path` that lies in the repository or its worktrees' folders, but in no submodule's. NULL starts
// and ends the list.
RepoPath *repo_scan_next(const RepoScan *scan, const GitFolder *repository, const RepoPath *path);
// Whether `from` and `to` differ.
bool repo_path_is_changed(const RepoPath *path);
// Whether `now` is like neither.
bool repo_path_is_touched(const RepoPath *path);
// Whether the request's paths cover this one.
bool repo_scan_is_requested(const RepoScan *scan, const char *path);
void repo_path_settle(RepoPath *path, const Entry *target);
// Tells the person that something stays as it is, and why.
PRINTF_LIKE(3) void repo_scan_conflict(const RepoScan *scan, const char *path, const char *format, ...);
void repo_scan_free(RepoScan *scan);
