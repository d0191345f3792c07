// Files of NAME=VALUE lines, as dotenv's many readers take them: with `export`, comments, and three kinds of quotes
// that may span lines. Nothing is expanded or unescaped.
#pragma once

#include "lib/base/buffer.h"

#define AUTO_DOTENV AUTO(dotenv_free)

enum { DOTENV_MAX_BYTES = 256 << 10 };

typedef enum { DOTENV_BLANK, DOTENV_COMMENT, DOTENV_ASSIGNMENT, DOTENV_UNKNOWN } DotenvKind;

typedef struct {
    DotenvKind kind;
    char *text; // all of it, without its last newline
    // Of an assignment.
    char *name;
    char *value; // without its quotes, or a comment that follows it
    char quote;  // or 0
    bool is_exported;
} DotenvEntry;

// Start one as {0}.
typedef struct {
    DotenvEntry *entries;
    size_t count;
    const DotenvEntry **by_name; // the last assignment of each name, sorted
    size_t name_count;
} Dotenv;

// Any text can be read. Its lines end with LF or CRLF.
void dotenv_parse(const char *text, Dotenv *dotenv);
// The last assignment of this name, or NULL.
const DotenvEntry *dotenv_find(const Dotenv *dotenv, const char *name);
void dotenv_free(Dotenv *dotenv);

// merge.c. `edited` was made from `old`. Appends `new`, with the same assignments changed, added and removed.
void dotenv_merge(const char *old, const char *edited, const char *new, Buffer *merged);
