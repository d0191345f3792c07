// For the guard's own files: one look at the repositories, and what those files do for each other.
//
// No function here follows a link. None stops at a failure either, or one file could shield the others: the first
// failure is kept in the Check.
#pragma once

#include "cli/fs/copy.h"
#include "cli/git/config.h"
#include "cli/git/entries.h"
#include "cli/git/guard.h"

#define REPLACE_REFS "refs/replace/"
// How a .git file starts.
#define GITDIR_PREFIX "gitdir: "

typedef enum { PASS_LEARN, PASS_LIVE, PASS_LAST } Pass;

typedef struct {
    Guard *guard;
    Pass pass;
    StringList left_to_others; // the roots of running sessions, which will make the last check there
    StringList queue;          // work trees and repositories that are still to be visited
    StringList inner_trees;    // work trees that lie inside a repository, and are still to be searched
    json_t *visited;           // the paths of folders, each with whether it is a repository
    json_t *scanned;           // for each repository's path, its path in the baseline
    json_t *gitlinks;          // for each repository, the submodules in its index
    json_t *findings;          // told once the check is over, so that no reader can hold it up
    size_t seen, watch_count, unknown_bytes;
    bool saw_change; // some folder has changed since the session began
    bool has_failed;
    Error failure;
} Check;

// A repository, or a folder in its worktrees/.
typedef struct Repository Repository;
struct Repository {
    int fd;
    const char *path;
    const char *old_path;     // where the baseline has it
    const Repository *common; // for a worktree's folder, the repository that holds it
    int depth;                // in folders, from the outermost repository
    size_t id_bytes;          // of its hash
    bool has_shared_index;
    StringList set_aside; // the folders that are still to be disarmed
};

typedef struct {
    Repository *repository; // NULL for a file in a work tree
    int folder;
    const char *name, *path;
    const char *inner; // its path in the repository
    GitEntryKind kind;
    struct stat status;
} GitFile;

// check.c
void check_fail(Check *check, const Error *failure);
// `restore` is a command that brings it back, or NULL.
void check_tell(Check *check, const char *path, const char *reason, const char *restore);
// The same for what the agent's own git keeps.
void check_tell_of_kept(Check *check, const char *path, const char *reason, const char *restore);
void check_tell_notice(Check *check, const GuardFinding *finding);
void check_watch(Check *check, const char *path, bool is_folder);
// Counts a name. False once there are too many to go on while the session runs.
bool check_count(Check *check, const char *path);
void check_note_folder(Check *check, const struct stat *status);
bool check_is_in_reach(const Check *check, const char *path);
// Opens a folder in one of the roots, whatever its mode. Sets errno when it returns false.
bool check_open(const Check *check, const char *path, Opened *opened);
// What the person had there, or NULL.
const Version *check_original(const Check *check, const GitFile *file);
// While learning, stores it. Otherwise, says whether it is what the person had.
bool check_is_original(Check *check, const GitFile *file, const Version *now);
// Fills in a file's status and returns true, if it is there.
bool git_file_find(GitFile *file);
bool folder_holds(int folder, const char *name);
// Whether it has what git looks for in a repository.
bool folder_looks_like_repository(int folder);

// set_aside.c
// Gives the file a name that git never reads, at the top of its repository. If `replacement` is not NULL and is whole,
// that takes its place. Returns the new path, or NULL.
char *set_aside(Check *check, const GitFile *file, const Version *replacement);
// Sets it aside, puts back what the person had there, and tells them. A NULL `reason` is for a plain file or folder
// that git would not read.
void set_aside_and_tell(Check *check, const GitFile *file, const char *reason);
// Puts `version` at `name`, in place of whatever is there. Sets errno when it returns false.
bool put_in_place(int folder, const char *name, const Version *version);
// For what lies in a folder that was set aside: sees to it that git cannot be led through it.
void disarm(Check *check, const GitFile *file);

// judge.c
// For anything but a folder that git makes.
void judge_file(Check *check, const GitFile *file);
// For what is safe only if it is the person's.
void judge_as_unsafe(Check *check, const GitFile *file, const char *reason);

// judge_config.c
void judge_config(Check *check, const GitFile *file, const Version *now);

// judge_lists.c
void judge_index(Check *check, Repository *repository);
void judge_packed_refs(Check *check, const GitFile *file);
void judge_reftable(Check *check, const GitFile *file);
// The lines of a file in the baseline, as a set. `original` may be NULL.
json_t *make_line_set(const Version *original);
// Whether a line "ID NAME" is a replace ref of the person's. `packed` is the set of those that were in packed-refs.
bool is_persons_replace_line(const Check *check, const GitFile *file, const json_t *packed, const char *start);
// MERGE_RR's paths, which mean something only in a work tree.
void judge_rerere_paths(Check *check, const char *repository, const char *tree);

// judge_refs.c
void learn_branches(Check *check, const Repository *repository);
// The set of their full names.
json_t *find_persons_branches(const Check *check, const Repository *repository);
// With those of its worktrees. It costs one stat for each loose ref.
void judge_symbolic_refs(Check *check, Repository *repository);
// For a reftable's tables.list, which holds `list`.
void judge_replace_refs(Check *check, const GitFile *file, const Version *list);

// pointers.c. `base` is the folder from which a relative `text` starts.
// Where a path that the agent may have written leads. NULL if an agent could make it lead elsewhere later.
char *pointer_resolve(const Check *check, const char *base, const char *text);
// The same for a path that has been accepted. A link on the way is set aside unless it is the person's.
char *pointer_follow(Check *check, const char *base, const char *text);
// Follows the address of a remote that is a folder, and queues that folder.
void pointer_follow_remote(Check *check, const char *base, const char *text);
// The path in a file that holds `prefix` and then one line. NULL if it holds anything else.
char *pointer_text(const Version *version, const char *prefix);
void judge_pointer(Check *check, const GitFile *file, const Version *now);

// scan.c
void scan_repository(Check *check, const char *path, const char *old_path, const Opened *opened);
// Whether the baseline has a repository there.
bool scan_knows_repository(const Check *check, const char *path);
// The path that the baseline has for the repository whose folder this is, which differs if it was moved.
const char *scan_old_path(const Check *check, const char *path, const Opened *opened);
// Fills the guard's `repositories`.
void scan_index_repositories(Guard *guard);

// visit.c
// Checks a folder's .git, and the folder itself if it is a repository. Returns whether it is.
bool visit_folder(Check *check, const char *path);
void visit_later(Check *check, const char *path);
void visit_queued(Check *check);

// search.c: visits each folder below `top` that may be a work tree or a repository.
void search_for_repositories(Check *check, const char *top);

// restore.c, after the last check.
void restore_deleted(Check *check);
void split_hard_links(Check *check);
