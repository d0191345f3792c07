// What may come back of the repositories that an --overlay or remote session changed. The session's last snapshot is
// hostile, so `apply` merges another one, in which each repository is the person's own, plus the session's objects,
// refs, HEAD, index and safe settings. Each of those is parsed and written afresh, or packed and checked by git. No
// other file of a repository is taken from the session, whatever flags are given.
//
// The same three snapshots always give the same result, so an apply that was cut short can be run again.
#pragma once

#include "cli/snapshot/history.h"
#include "cli/snapshot/merge.h"

#define AUTO_STRICT_REPORT AUTO(strict_report_free)

// Something that the person is told about a path in the project.
typedef struct {
    char *path, *text;
} StrictNote;

typedef struct {
    StrictNote *items;
    size_t count;
} StrictNotes;

// Start one as `AUTO_STRICT_REPORT StrictReport report = {0}`.
typedef struct {
    StrictNotes left;       // never comes back
    StrictNotes pending;    // could not be checked this time
    StrictNotes unfinished; // such as a rebase, with the branches that keep its commits
    StringList vetted;      // sorted: the repositories and .git files that need not be held back as flagged
} StrictReport;

// Puts the safe snapshot in place of the request's `to`. The request then points into `report`, which is made afresh.
// Fails if one of the request's paths names only what is left behind.
bool strict_prepare(History *history, const Operation *session, MergeRequest *request, StrictReport *report,
                    Error *error);
// Whether `path` is, or lies below, one of a report's vetted paths. `vetted` may be NULL.
bool strict_is_vetted(const StringList *vetted, const char *path);
// These two are about the notes at, above or below `paths`, or about all if there are none.
void strict_report_print(const StrictReport *report, const StringList *paths, const char *session);
bool strict_report_has_pending(const StrictReport *report, const StringList *paths);
void strict_report_free(StrictReport *report);
