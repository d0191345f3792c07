// Where -o FILE goes. The file appears whole or not at all, for its owner alone, and never through a link that an agent
// could have made.
#pragma once

#include <stdio.h>

#include "lib/base/draft.h"

#define AUTO_OUTPUT_FILE AUTO(output_file_discard)

typedef struct {
    FILE *stream;
    const char *path;
    int folder;
    Draft draft; // none for standard output; `stream` owns its descriptor
} OutputFile;

// NULL, "-" and "/dev/stdout" mean standard output.
bool output_file_open(const char *path, OutputFile *output, Error *error);
bool output_file_commit(OutputFile *output, Error *error);
void output_file_discard(OutputFile *output);
