// Finding a secret's value in what a command printed, or in a file. No error quotes the text.
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

// The output is one line, or a JSON object, which becomes one line. Returns the value, or NULL.
char *value_from_output(const Buffer *output, Error *error);
// Whether `text`, which is that of the file at `path`, is a value and nothing else, as opposed to lines of NAME=VALUE.
bool value_is_whole_file(const char *path, const char *text);
// Returns the value, or NULL. A file that has none for the name is an error with code ENOENT.
char *value_from_file(const char *path, const char *text, const char *name, Error *error);
