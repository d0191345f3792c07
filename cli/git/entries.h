// The one table of what may lie in a repository, from gitrepository-layout(5) and git's source up to 2.56. It lists
// what is known, so everything else is GIT_ENTRY_UNKNOWN. Nothing here touches the file system.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

// What the guard has set aside lies in folders of this name, at the top of a repository.
#define SET_ASIDE_PREFIX "set-aside-"

typedef enum {
    // A name that is not in the table, a known name of the wrong type, and every link, pipe, socket and device.
    GIT_ENTRY_UNKNOWN,
    GIT_ENTRY_FOLDER, // one that git makes. What it holds is judged name by name

    // Data.
    GIT_ENTRY_OBJECT,      // a loose object, a pack, and a pack's .idx, .keep, .promisor and .mtimes
    GIT_ENTRY_LFS_OBJECT,  // in lfs/objects
    GIT_ENTRY_CACHE,       // what git can make again: commit graphs, bitmaps, multi-pack indexes, info/refs
    GIT_ENTRY_HEAD,        // HEAD itself
    GIT_ENTRY_REF,         // a loose ref in refs/, other than a replace ref
    GIT_ENTRY_ROOT_REF,    // ORIG_HEAD, FETCH_HEAD, MERGE_HEAD, AUTO_MERGE and the like
    GIT_ENTRY_PACKED_REFS, // packed-refs
    GIT_ENTRY_REFTABLE,    // a table in reftable/, and tables.list
    GIT_ENTRY_LOG,         // a reflog
    GIT_ENTRY_INDEX,       // index, and sharedindex.*
    GIT_ENTRY_SHALLOW,     // shallow
    GIT_ENTRY_PATTERNS,    // info/exclude and info/sparse-checkout
    GIT_ENTRY_STATE,       // of a merge, rebase, am, cherry-pick or bisect that is under way
    GIT_ENTRY_NOTE,        // text that nothing obeys: messages, sample hooks, rerere's cache, other tools' notes
    GIT_ENTRY_TEMPORARY,   // a lock, or a file that git is still writing

    // What git obeys. Whether one is safe depends on what it holds, or it never is.
    GIT_ENTRY_CONFIG,   // config and config.worktree
    GIT_ENTRY_HOOK,     // a file in hooks/, other than a sample
    GIT_ENTRY_COMMANDS, // state that can hold commands, options or paths: a todo list, a strategy, MERGE_RR
    GIT_ENTRY_POINTER,  // names another folder: commondir, a worktree's gitdir, objects/info/alternates
    GIT_ENTRY_OVERRIDE, // changes what other data means: grafts, replace refs, info/attributes, remotes/, branches/
} GitEntryKind;

typedef struct {
    GitEntryKind kind;
    // The path within the innermost repository or worktree's folder: "HEAD" for "worktrees/a/HEAD" and for
    // "modules/libs/a/HEAD". It points into the path that was given, and is "" for such a folder itself.
    const char *inner;
} GitEntry;

// `path` is relative to the repository's folder, as in "refs/heads/main", and `mode` has its type, as from lstat.
//
// A submodule's name may hold slashes, so a path in modules/ can have several readings. This takes one that git would
// obey if there is any, and else the first that is known. A caller that can see which folders are repositories should
// pass paths relative to those.
GitEntry git_entry_classify(const char *path, mode_t mode);
// Whether a plain file of this kind is safe whatever it holds, but for the refs and paths that it may list.
bool git_entry_is_data(GitEntryKind kind);
// Whether this is where a work tree keeps its repository: ".git", in any spelling that some file system takes for it.
bool git_name_is_dot_git(const char *name, size_t length);
// Whether a path stays in the work tree from which it starts: it is relative, and no name in it is empty, ".", ".." or
// ".git". It may end with a slash.
bool git_path_is_plain(const char *path);
