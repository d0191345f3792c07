// Copies of text without its outer white space: blanks, tabs and line ends.
#pragma once

#include <stddef.h>

// The first `length` bytes, without the white space at their end.
char *trim_end(const char *start, size_t length);
char *trim_both_ends(const char *text);
