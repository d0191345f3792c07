// Commits and tags, as git hands them to a signing program: see gitformat-signature(5). Nothing here does input or
// output.
#pragma once

#include "lib/base/buffer.h"

#define AUTO_GIT_OBJECT AUTO(git_object_free)

enum { GIT_OBJECT_MAX_BYTES = 1 << 20, GIT_OBJECT_MAX_FIELD_BYTES = 200 };

// What the audit log says of one. Each text is cut to GIT_OBJECT_MAX_FIELD_BYTES. Start one as {0}.
typedef struct {
    const char *type; // "commit" or "tag"
    char *target;     // the ID of a commit's tree, or of what a tag names
    char *name;       // of a tag; else NULL
    char *author;     // a commit's author or a tag's tagger, as "Name <address>"
    char *subject;    // the message's first line that is not blank
} GitObject;

// How many digits the ID at the start of `text` has: 40 or 64, or 0 if there is none.
size_t git_object_id_width(const char *text);
// False unless it is a well-formed commit or tag that has no signature yet.
bool git_object_parse(const Buffer *payload, GitObject *object, Error *error);
void git_object_free(GitObject *object);
