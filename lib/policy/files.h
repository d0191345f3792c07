// What hide, redact, show and protect say of a path. The walk that finds what to mask, `why` and the ceiling all ask
// here. Nothing here touches the file system.
#pragma once

#include "lib/policy/pattern.h"
#include "lib/policy/policy.h"

#define AUTO_FILE_RULES AUTO(files_free)
#define AUTO_FILE_CURSOR AUTO(files_cursor_free)

// The folders that patterns are relative to. Each is a real path, or NULL.
typedef struct {
    const char *project, *home;
    bool deep; // the base's patterns apply at any depth of the project, and not only at its root
} FilePlaces;

typedef enum { LIST_HIDE, LIST_SHOW, LIST_PROTECT, LIST_COUNT } FileList;

// One rule, compiled.
typedef struct {
    Pattern pattern;
    const Rule *rule;
    FileList list;
    bool redacts;    // it is from files.redact, whose rules hide a file too, and then give it a stand-in
    unsigned starts; // the kinds of folder that it is relative to
    bool any_depth;  // the rule was written with no folder in it, as "*.pem" is
} FileMatcher;

// The ends of the paths of git's own files, up to a NULL. No pattern for any depth matches these, since a rule for
// "config" or "logs" is not meant to break git.
extern const char *const files_gits_own[];

// Borrows from the policy and the places.
typedef struct {
    const Policy *policy;
    FilePlaces places;
    FileMatcher *matchers;
    size_t count;
    // There is a show, or a negation that names a folder. So in some place a hide for any depth does not hold.
    bool has_exceptions;
} FileRules;

// The rules that decide, each NULL if there is none.
typedef struct {
    const Rule *hidden, *protected;
    const Rule *shown; // cancels a hide
    bool redacted;     // every rule that hides it is from files.redact
    bool movable;      // it would still be hidden if the folders above it were moved or renamed
} FileVerdict;

// The caller's hides and shows and the ceiling's are followed on separate tracks, so that a show of the caller's cannot
// cancel a hide of the ceiling's.
enum { TRACK_CALLER, TRACK_CEILING, TRACK_COUNT };

// A place in a walk down from "/".
typedef struct {
    FileVerdict verdict;
    bool hides_below, protects_below; // something in this folder could get another verdict than the folder has
    bool named_below;                 // and a pattern names the way there, as opposed to matching at any depth
    PatternState *states;             // one for each matcher
    const FileMatcher *hide[TRACK_COUNT], *show[TRACK_COUNT]; // what matched here, or in a folder above
    bool sealed[TRACK_COUNT];                                 // in a hidden folder into which no show leads
} FileCursor;

void files_compile(const Policy *policy, const FilePlaces *places, FileRules *rules);
void files_free(FileRules *rules);
// Whether a "!" in the one can undo the other.
bool files_in_one_list(const FileMatcher *first, const FileMatcher *second);
int files_track_of(const FileMatcher *matcher);
// Adds each folder that the pattern is relative to.
void files_list_starts(const FileRules *rules, const FileMatcher *matcher, StringList *folders);

// Puts a cursor at an absolute path.
void files_seek(const FileRules *rules, const char *path, bool is_folder, FileCursor *cursor);
// Puts `child` at `path`, which lies directly in the folder that `parent` is at. A cursor can be used again.
void files_step(const FileRules *rules, const FileCursor *parent, const char *path, bool is_folder, FileCursor *child);
void files_cursor_free(FileCursor *cursor);
FileVerdict files_judge(const FileRules *rules, const char *path, bool is_folder);
// Whether the person asked to share this very path. Patterns for any depth apply in such a share, and not in a
// preset's, which is usually a large toolchain that holds none of their work.
bool files_is_own_share(const Policy *policy, const char *path);
