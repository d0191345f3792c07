// The guard. In every repository that a session can write, only plain files and folders whose meaning is known to be
// safe stay (see entries.h). Anything else that the session made or changed is set aside. What was there at the start
// is the person's, and stays.
//
// It looks three times. At the start it learns the baseline. While the session runs it checks the repositories that the
// person's git is likely to read. The last check covers every repository, and also what a session may need meanwhile,
// such as the exec lines of its own rebase.
#pragma once

#include "cli/fs/watch.h"
#include "cli/git/guard_record.h"
#include "cli/git/kept.h"
#include "cli/git/scan_cache.h"

typedef struct {
    const char *path;
    const char *reason; // such as "a hook"
    const char *notice; // all that the person is told: the path, the reason, and how to bring it back. Or ""
    bool is_inert;      // git would not have read it
} GuardFinding;

// Start one as {0}, and fill the first group of fields.
typedef struct {
    GuardRecord record;  // all but its baseline and time
    StringList readable; // what the session shares read-only
    void (*on_finding)(const GuardRecord *record, const GuardFinding *finding, void *context);
    // If not NULL, it is called for each folder in .git/worktrees, at each check while the session runs.
    void (*on_worktree)(const char *worktree_folder, void *context);
    // If not NULL, it is called after a clean last check, for each root that no other session can write meanwhile.
    // `spared` is `foreign`, below.
    void (*take_over)(const char *root, int fd, const StringList *spared, void *context);
    // If not NULL, it gets each setting and hook before that is set aside, and `on_kept` is called.
    Kept *kept;
    void (*on_kept)(void *context);
    void *context;

    Watch *watch;        // if not NULL, a check adds each folder and file to it before reading that
    bool missed_a_watch; // in the latest check
    bool found_a_plant;  // in the latest check

    int *root_fds;        // one for each of the record's roots
    Baseline accepted;    // the latest safe version of each config and HEAD that has changed
    json_t *repositories; // the paths of the baseline's repositories, by what identifies each after a move
    StringList foreign;   // the inodes of repositories that were another user's at the start, by guard_inode_text
    size_t learnt_count;  // how many names there were to look at
    ScanCache cache;
} Guard;

// Learns what is there now, and stores it. Where another session can write too, it takes that one's baseline instead.
bool guard_begin(Guard *guard, Error *error);
// While the session runs. False if something could not be set aside.
bool guard_check(Guard *guard, Error *error);
// The last check. It is also the way to finish a record that guard_record_take_abandoned has filled in. Unless it
// succeeds and `is_over` says that the agent is gone, the record stays for the next command.
bool guard_end(Guard *guard, bool is_over, Error *error);
void guard_free(Guard *guard);
