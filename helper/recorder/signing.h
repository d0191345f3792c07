// The recorder's one journal, and the signing of it. A checkpoint follows each record within a second. A child process
// then waits for the disk, so that no session's start does.
#pragma once

#include "helper/recorder/journal.h"

// Opens the journal if it is not open yet. NULL if that fails; a later call tries again.
Journal *signing_journal(Error *error);
// Reads the settings again. After a mistake in them the old ones stand.
bool signing_read_settings(Error *error);
// Call after adding a record.
void signing_schedule(void);
// Call for each child that has ended.
void signing_reaped(pid_t child);
// Signs and syncs what is left, and closes the journal.
void signing_finish(void);
