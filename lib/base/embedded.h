// Data files that the build compiles in, so that no program looks for them at run time.
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; // as in the source tree, such as "policies/base.json"
    const char *text; // followed by a NUL
    size_t size;
} EmbeddedFile;

// Ends with an entry whose path is NULL.
extern const EmbeddedFile embedded_files[];

// NULL if there is no such file.
const EmbeddedFile *embedded_find(const char *path);
