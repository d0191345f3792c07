// What a person sees while a crew works, on standard error: a line as each host ends, and on a terminal a tally below.
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

void progress_begin(size_t hosts);
void progress_start(const char *host);
void progress_finish(const json_t *row);
// Prints the whole lines of `bytes`, or all if `is_last`, escaped and after the host's name, and takes them out.
void progress_show(FILE *stream, const char *host, Buffer *bytes, bool is_last);
void progress_end(void);
