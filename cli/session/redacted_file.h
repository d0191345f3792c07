// Reads a file that files.redact matches, and what lies beside it, for a session here or for one on another host.
// Each `path` lies in a share of the plan.
#pragma once

#include "cli/policy/masks.h"
#include "cli/redact/stand_in.h"
#include "lib/proto/guest_setup.h"

// Gives it as UTF-8 with plain line ends. `status` gets the file's.
bool redacted_file_read(const Plan *plan, const char *path, struct stat *status, Buffer *text, Error *error);
// Whether git's index has this very text. Whatever it has is added to `known`. This takes a few milliseconds.
bool redacted_file_is_in_git(const Plan *plan, const char *path, const Buffer *text, StringList *known);
// Whether .gitattributes gives it a filter, as git-crypt does. That would outrank the filter that keeps a stand-in out
// of commits.
bool redacted_file_has_filter(const Plan *plan, const char *path);
// Makes the stand-in's text, in which the values of example files are kept. Returns the kind of stand-in that it is.
StandInKind redacted_file_redact(const MaskSearch *search, const char *path, const Buffer *text, Redaction *redaction);
// Adds the paths at which an example of the file may lie, such as .env.example.
void redacted_file_list_examples(const char *path, StringList *examples);
