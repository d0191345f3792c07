// Each guarded session has a file in the state folder, with its baseline. If sandvault is killed, the next command
// finds the file unlocked and makes the last check. A session that starts beside another takes that one's baseline, so
// that it does not take the other agent's work for the person's.
#pragma once

#include "cli/git/baseline.h"

#define AUTO_GUARD_RECORDS AUTO(guard_records_free)

// Start one as {0}. All paths are real.
typedef struct {
    char *id, *project;         // the session's
    StringList roots;           // the folders that it can write. None lies in another
    StringList watched;         // work trees and repositories that are checked while it runs
    StringList read_only_hooks; // hooks folders that it cannot write, each as from guard_inode_text
    int64_t began;              // by scan_clock
    Baseline baseline;

    bool is_running; // of another's record: its agent may be at work, and its own last check is still to come
    bool is_held;    // of our own: `fd` is open and locked
    int fd;
} GuardRecord;

typedef struct {
    GuardRecord *items;
    size_t count;
} GuardRecords;

// A session that is learning its baseline. Start one as {.folder = -1}.
typedef struct {
    int folder;       // while it is locked, no record is deleted
    StringList ended; // the sessions that had made their last check before
} GuardStart;

bool guard_start_open(GuardStart *start, Error *error);
void guard_start_close(GuardStart *start);
// Reads the records whose roots overlap those of `own`. With a `start` it takes each that has been in force since, and
// without one only those that are running.
void guard_records_read(const GuardRecord *own, const GuardStart *start, GuardRecords *others);
void guard_records_free(GuardRecords *records);

bool guard_record_store(GuardRecord *record, const GuardStart *start, Error *error);
// Tells the others that the last check has begun, so that they leave nothing to this session.
void guard_record_mark_ending(const GuardRecord *record);
// Between the last check and guard_record_finish. Lists the roots of other sessions whose own last check is still to
// come. Anywhere else no agent writes until this record is finished, since a new session waits with the second
// function.
void guard_record_begin_take_over(const GuardRecord *record, StringList *unchecked_roots);
bool guard_record_await_take_overs(const GuardRecord *record, Error *error);
// After a last check that left nothing to do.
void guard_record_finish(const GuardRecord *record);
void guard_record_free(GuardRecord *record);

// The IDs that have a record, whatever its state.
void guard_record_list(StringList *ids);
// Locks and reads a record whose session never finished it. False for any other. If it is damaged, it is deleted and
// `error` has a message.
bool guard_record_take_abandoned(const char *id, GuardRecord *record, Error *error);

char *guard_inode_text(const struct stat *status);
