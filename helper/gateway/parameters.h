// The NAME=VALUE pairs of a URL's query or of a form. Nothing here does input or output.
#pragma once

#include "lib/base/list.h"

// Start one as `{0}`.
typedef struct {
    StringList names, values; // decoded, in order
} Parameters;

// `text` has no "?" before it. A plus is a space. False for a broken escape, and for an escaped NUL.
bool parameters_parse(const char *text, Parameters *parameters);
void parameters_free(Parameters *parameters);
