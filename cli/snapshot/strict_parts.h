// What the files behind strict.h share. For each repository they first say which objects they want, then git fetches
// and checks those, and then each writes what has proved sound.
#pragma once

#include "cli/snapshot/git_copy.h"
#include "cli/snapshot/strict.h"
#include "lib/base/json.h"

typedef struct {
    ObjectStore *store;
    const char *project;      // its real path
    const Operation *session; // which has ended
    Snapshot now;             // the project as it is
    bool force;               // what cannot be checked is left behind, and does not stay pending
} StrictRequest;

// One path in the three snapshots. Where there was no repository, `before` or `now` of one is absent.
typedef struct {
    Entry before, after, now;
} Versions;

// A folder with a HEAD and an index: the repository's own, or one in its `worktrees`.
typedef struct {
    char *path; // relative to the repository, so "." for its own
    Versions folder;
    bool is_left;                  // a worktree that cannot come back, of which only the commits are kept
    json_t *old_refs, *new_refs;   // before and after the session, as git_refs_read gives them
    json_t *refs;                  // what comes back
    const char *operation;         // one that the session left unfinished, such as "rebase"; else NULL
    json_t *rescued;               // from a word for a branch's name to a commit that only that branch will keep
    GitIndex old_index, new_index; // both are empty unless `has_new_index`
    bool has_new_index;
} Checkout;

typedef enum { OBJECT_MISSING, OBJECT_REFUSED, OBJECT_COMMIT, OBJECT_TREE, OBJECT_BLOB, OBJECT_TAG } ObjectKind;

typedef struct {
    const StrictRequest *request;
    ObjectStore *store;
    const char *path; // in the project
    Versions folder;
    bool may_hold_work; // as in Standing
    GitFormat format, agent_format;
    Checkout *checkouts; // its own comes first
    size_t checkout_count;
    json_t *stash;         // the session's list, if it has changed
    json_t *objects;       // from each wanted ID to its ObjectKind
    GitScratch quarantine; // has the session's object files, and so may tell lies
    GitScratch clean;      // has only what git has checked
    ChangeList changes;    // to `folder.before`, with paths relative to the repository
    json_t *placed;        // from a path to its place in `changes`, or to null for a folder that needs no change
    StrictReport report;
} StrictRepository;

// strict_report.c
PRINTF_LIKE(3) void strict_note(StrictNotes *notes, const char *path, const char *format, ...);
// A note that is about this path, a folder above it or something below it; else NULL.
const StrictNote *strict_report_find(const StrictReport *report, const char *path);
void strict_report_extend(StrictReport *report, const StrictReport *more);

// strict_paths.c
// The listings of a folder's versions. What is not a folder has an empty one.
typedef struct {
    Listing before, after, now;
    StringList names; // all that `before` or `after` has, in order
} Children;
bool children_load(ObjectStore *store, const Versions *folder, Children *children, Error *error);
Versions children_find(const Children *children, const char *name);
void children_free(Children *children);
bool versions_find(ObjectStore *store, const Versions *folder, const char *path, Versions *found, Error *error);
// False only if the session certainly changed nothing at or below the path.
bool versions_may_differ(const Versions *versions);
// Whether the session changed the contents at or below the path. True too if that cannot be told.
bool versions_differ(ObjectStore *store, const Versions *versions);
// `path` in the folder `folder`, where either may be ".".
char *strict_join(const char *folder, const char *path);

// strict_standing.c
// Whether a folder is a repository.
typedef struct {
    bool was, is, is_now; // before the session, after it, and in the project
    bool is_new;          // the session made it from nothing
    bool would_be;        // with the session's files and the project's together
    bool is_omitted;      // it was, but the snapshot left its files out
    bool may_hold_work;   // for the caller to set: it is bare, and may have worktrees in its own folder
} Standing;
bool strict_find_standing(ObjectStore *store, const Versions *folder, Standing *standing, Error *error);
// Whether git, on any file system, could take a folder with these listings together for a repository.
bool strict_is_repository(const Listing *first, const Listing *second);
// Whether the name is one of those by which git recognises a repository.
bool strict_marks_repository(const char *name);
// Whether the name would mean nothing to git in a repository's folder.
bool strict_is_foreign_name(const char *name);
// Whether what has this name in a bare repository is a folder of worktrees.
bool strict_is_work_folder(ObjectStore *store, const char *name, const Versions *folder);

// strict_pointers.c
// The path of the .git file that belongs to a worktree's folder, if each names the other after the session. Else NULL.
char *strict_find_worktree_file(const StrictRequest *request, const char *folder);
// Whether the worktree, as it was before the session, lay in the project and has been deleted from there.
bool strict_worktree_is_gone(const StrictRequest *request, const char *folder);
// Whether `tree`, a value of core.worktree, leads to a folder in the project whose .git file names this repository.
bool strict_is_submodules_tree(const StrictRequest *request, const char *repository, const char *tree);
// New contents for the .git file at `path`, if the folder that it names in `safe` points back at it. Else NULL.
char *strict_rewrite_git_file(const StrictRequest *request, const Snapshot *safe, const char *path);

// strict_repository.c
// What comes back of a repository, with its worktrees and submodules. If that cannot be checked, it stays as it was.
Entry strict_repository(const StrictRequest *request, const char *path, const Versions *folder,
                        const Standing *standing, StrictReport *report);

// strict_write.c. Paths are relative to the repository, and missing folders on the way are made.
bool strict_put(StrictRepository *repository, const char *path, const Entry *entry, Error *error);
bool strict_put_folder(StrictRepository *repository, const char *path, Error *error);
bool strict_put_bytes(StrictRepository *repository, const char *path, const void *bytes, size_t size, Error *error);
bool strict_put_text(StrictRepository *repository, const char *path, const char *text, Error *error);
// Puts a file of a scratch repository.
bool strict_put_file(StrictRepository *repository, const char *path, const GitScratch *scratch, const char *source,
                     Error *error);
// Puts all that differs between two versions of a folder.
bool strict_put_tree(StrictRepository *repository, const char *path, const Entry *before, const Entry *after,
                     Error *error);
void strict_delete(StrictRepository *repository, const char *path);
// The repository's folder with all those changes.
bool strict_finish(StrictRepository *repository, Entry *folder, Error *error);
PRINTF_LIKE(3) void strict_leave(StrictRepository *repository, const char *path, const char *format, ...);

// strict_config.c. The first also finds the repository's formats.
bool strict_write_config(StrictRepository *repository, Error *error);
bool strict_write_worktree_config(StrictRepository *repository, const Checkout *checkout, Error *error);

// strict_objects.c
void strict_want(StrictRepository *repository, const char *id);
bool strict_fetch(StrictRepository *repository, Error *error);
// After strict_fetch, for an object that was wanted.
ObjectKind strict_object_kind(const StrictRepository *repository, const char *id);
// These make the two scratch repositories, unless that has been done.
bool strict_open_quarantine(StrictRepository *repository, Error *error);
bool strict_open_clean(StrictRepository *repository, Error *error);
// Asks a scratch repository for the kind of each object that is a key of `objects`, and makes that the key's value.
bool strict_look_up(const GitScratch *scratch, json_t *objects, Error *error);

// strict_shallow.c
typedef struct {
    Buffer text; // for the file `shallow`
    bool has_changed;
    bool deepens; // the session fetched history from behind one of the person's shallow commits
} Shallow;
// Works out at which commits history must end, as this scratch repository sees them, and tells it so.
bool strict_cut_history(const StrictRepository *repository, const GitScratch *scratch, Shallow *shallow, Error *error);

// strict_lfs.c
bool strict_write_lfs_objects(StrictRepository *repository, Error *error);

// strict_refs.c
bool strict_plan_refs(StrictRepository *repository, Checkout *checkout, Error *error);
void strict_choose_refs(StrictRepository *repository, Checkout *checkout);
// Why no ref may get this name, or NULL if one may.
const char *strict_check_ref_name(const char *name);

// strict_refs_files.c and strict_refs_table.c
bool strict_write_ref_files(StrictRepository *repository, const Checkout *checkout, Error *error);
bool strict_write_reftable(StrictRepository *repository, const Checkout *checkout, Error *error);

// strict_stash.c
// A line for a log, as git_log_parse_line gives one, which says that this apply moved a ref to `id`.
json_t *strict_log_entry(const StrictRepository *repository, const char *id);
bool strict_plan_stash(StrictRepository *repository, Error *error);
// Drops the entries whose commits did not come, and points refs/stash at the newest that is left.
void strict_choose_stash(StrictRepository *repository);

// strict_unfinished.c
bool strict_plan_unfinished(StrictRepository *repository, Checkout *checkout, Error *error);
// Adds the branches that keep its commits to the repository's refs, and says so.
void strict_rescue(StrictRepository *repository, const Checkout *checkout);

// strict_index.c
bool strict_plan_index(StrictRepository *repository, Checkout *checkout, Error *error);
bool strict_write_index(StrictRepository *repository, Checkout *checkout, Error *error);
// Whether git could stage this path and mode, and checking it out would write only in the work tree.
bool strict_is_sound_entry(const GitIndexEntry *entry);

// strict_leftovers.c
// Names what the session changed in a checkout's folder, and is neither brought back nor one of git's own notes.
bool strict_name_leftovers(StrictRepository *repository, const Checkout *checkout, Error *error);
