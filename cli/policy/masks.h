// Expands the patterns of files.hide and files.protect into masks: the paths on which root mounts something, to hide a
// file, to make it read-only, or to pin a folder so that it cannot be moved.
#pragma once

#include "lib/policy/files.h"
#include "lib/proto/plan.h"
#include <sys/stat.h>

#define AUTO_MASK_SEARCH AUTO(mask_search_free)

enum { MAX_MASKS = 4096 };

typedef enum {
    REDACTED_COVER,   // hide it; its stand-in will follow
    REDACTED_COVERED, // this same file is masked already
    REDACTED_OPEN,    // it holds nothing that the agent may not read
} RedactedVerdict;

// Decides what becomes of a regular file that files.redact matches. Without one, each is hidden.
typedef struct {
    // `is_new` says that it has just been made or written, whatever its times say.
    RedactedVerdict (*judge)(const char *path, const struct stat *status, bool is_new, void *context);
    void *context;
} Redactor;

// Start one with mask_search_start. It borrows the policy, the plan and the places' paths.
typedef struct {
    FileRules rules;
    const Plan *plan;
    Redactor redactor;
    Masks found;         // not yet masked; the caller empties it
    StringList fresh;    // those of them that are hidden for the first time; the caller empties it too
    StringList folders;  // where a masked file could be replaced, or a named one could appear
    StringList redacted; // the files that the redactor has judged, where a write changes the answer or the stand-in
    json_t *masked;      // for each kind and path, which file stood there
    json_t *aliases;     // other names of masked files: for each kind and path, the name that a rule matched
    json_t *linked;      // hidden files with more than one name, by inode
    json_t *planned;     // the paths that the plan pinned or protected before the search, with the kind of each
    bool started;        // the session runs
} MaskSearch;

// Walks each share of the plan as far as a pattern could match. A share that is itself hidden is an error.
bool mask_search_start(MaskSearch *search, const Policy *policy, const FilePlaces *places, const Plan *plan,
                       Redactor redactor, Error *error);
// Walks them all again, and finds only what has changed.
bool mask_search_all(MaskSearch *search, Error *error);
// Forgets each masked path that now leads to nothing, or to another file. Returns whether there was one.
bool mask_search_forget_moved(MaskSearch *search);
// Whether it has found this mask, and not forgotten it.
bool mask_search_has(const MaskSearch *search, MaskKind kind, const char *path);
// Finds what has changed among what lies directly in one folder.
bool mask_search_folder(MaskSearch *search, const char *folder, Error *error);
// Judges something that has just appeared, and what is in it.
bool mask_search_new(MaskSearch *search, const char *folder, const char *name, Error *error);
// If `path` is masked as another name of some file, the name that a rule matched. Else NULL.
const char *mask_search_alias(const MaskSearch *search, MaskKind kind, const char *path);
void mask_search_free(MaskSearch *search);

// A sentence with the path, the rule and its layer, and the edit that changes the answer.
char *mask_explain(const char *path, const FileVerdict *verdict, MaskKind kind);
