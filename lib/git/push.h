// The list of refs with which a push starts, over HTTPS and over SSH alike, and the question that shows it to the
// person. Nothing here does input or output.
#pragma once

#include "lib/base/list.h"

#define PUSH_NOT_PLAIN "the push does not start with a plain, unsigned list of refs"

typedef enum { PUSH_LIST_WHOLE, PUSH_LIST_INCOMPLETE, PUSH_LIST_MALFORMED } PushListState;

// Adds a line such as "create refs/heads/main at 1a2b3c4d5e6f" for each command. If the list is whole, `used` is its
// size.
PushListState push_read_list(const char *bytes, size_t size, StringList *changes, size_t *used);
// `repository` is like "github.com/acme/app.git". NULL if a question cannot hold all the changes.
char *push_question(const char *repository, const StringList *changes, Error *error);
