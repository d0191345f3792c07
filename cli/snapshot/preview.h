// A merge, for the person who must agree to it.
#pragma once

#include "cli/snapshot/merge.h"

// Prints a heading and the steps that have this verdict, if any has, on standard output.
void preview_print_verdict(const Merge *merge, Verdict verdict, bool is_apply);
// How many of the steps that are to be done are not folders.
size_t preview_count_files(const Merge *merge);
