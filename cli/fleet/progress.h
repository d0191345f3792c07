// What a person sees on standard error during a fanout: a line as each host ends, and on a terminal a running tally.
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

void progress_begin(size_t hosts);
void progress_start(const char *host);
void progress_finish(const json_t *row);
// Prints each whole line of `bytes`, escaped and after the host's name, and takes it out. With `is_last`, an unfinished
// line is printed too.
void progress_show(FILE *stream, const char *host, Buffer *bytes, bool is_last);
void progress_end(void);
