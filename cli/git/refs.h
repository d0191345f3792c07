// The text of refs and their logs, read without running git. Nothing here touches the file system.
//
// A set of refs is a JSON object from each name to its value: an object's ID, "ref: NAME" for a symbolic ref, or "" for
// one that cannot be read. Names are any bytes.
#pragma once

#include "cli/git/format.h"
#include "lib/base/json.h"

#define GIT_SYMBOLIC "ref: "
#define STASH_REF "refs/stash"

enum {
    GIT_REF_MAX_NAME_BYTES = 1024,
    GIT_REF_MAX_DEPTH = 64,
    GIT_REFS_MAX_COUNT = 2000000,
    GIT_REFS_MAX_BYTES = 256 << 20
};

// By git-check-ref-format(1), for a name in refs/ that a file system can hold.
bool git_ref_name_is_valid(const char *name);
// The value that the file of a loose ref holds.
char *git_ref_parse(const Buffer *text, size_t id_bytes);
// Adds those that the file packed-refs lists. False if git would refuse it.
bool git_refs_parse_packed(const Buffer *text, size_t id_bytes, json_t *refs);
// NULL if there is no such ref.
const char *git_refs_get(const json_t *refs, const char *name);
void git_refs_set(json_t *refs, const char *name, const char *value);
// The name in a symbolic value. NULL for any other, and for NULL.
const char *git_ref_target(const char *value);
// False for NULL.
bool git_ref_is_id(const char *value);
// Whether two values differ, where either may be NULL.
bool git_ref_differs(const char *first, const char *second);

// A line of a ref's log, as an object with "id", "name", "email", "time", "zone" and "message". None of its texts
// holds a control character. NULL if the line is malformed.
json_t *git_log_parse_line(const char *line, size_t id_bytes);
// `old_id` is NULL for a ref that is new.
void git_log_append_line(Buffer *log, const char *old_id, const json_t *entry);
