// Taking the credentials out of a text that has no fields: a script, instructions, or a command line.
#pragma once

#include "lib/base/buffer.h"

// What it takes for a value beside a secret's name to count as one. A key of a known shape always does.
typedef enum {
    CLEAN_PACKAGE, // others' code, where such names stand beside many things: the value must look random
    CLEAN_CODE,    // the person's own: a word in quotes, or a shell variable's value, is enough too
    CLEAN_DATA,    // the name is enough
} Cleaning;

// Appends the text with each credential in it replaced. JSON stays valid.
void text_clean(const char *text, size_t size, Cleaning cleaning, Buffer *clean);
// Whether that would change it.
bool text_has_credential(const char *text, size_t size, Cleaning cleaning);
