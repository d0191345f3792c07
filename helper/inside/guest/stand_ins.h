// The account's own copies of what the caller's must not be: see lib/proto/guest_setup.h. They lie in the home, so they
// last for the project, and root mounts each over the caller's.
#pragma once

#include "lib/proto/guest_setup.h"

// The stand-in of a file.
typedef struct {
    char *path;
    int fd; // the copy, open for reading
    dev_t device;
    ino_t inode;
    Buffer unedited;  // what it would hold if this session had not changed it
    bool was_removed; // it has only been emptied, and may be made anew
} FileCopy;

// Before the guest is confined: makes the plain folders, and adds their paths.
void stand_ins_list_writable(const GuestSetup *setup, StringList *paths);
// Makes it or brings it up to date, and has it mounted. Before the command starts, that includes waiting for root.
bool stand_ins_make(const StandIn *stand_in, bool is_starting, Error *error);
// Whether the stand-in of any file has this last name.
bool stand_ins_have_name(const char *name);
// NULL if there is none.
FileCopy *stand_ins_find(dev_t device, ino_t inode);
// Sends the CLI each that the session has changed.
void stand_ins_report_edits(void);

// hooks.c: copies what has changed among the caller's hooks since the last time into the open folder `own`. `record` is
// the path of a file in which it remembers that. With `is_in_place`, the folder will appear at `callers`.
bool hooks_update(const char *callers, int own, const char *record, bool is_in_place, Error *error);
