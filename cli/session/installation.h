// What a program needs around it: a version manager's folder, a self-contained runtime, a bin folder with the libraries
// beside it, or the one file. installation_scan.h says what is shown of each.
#pragma once

#include "cli/session/installation_scan.h"

#define AUTO_NEEDS AUTO(needs_free)

typedef struct {
    Root *roots; // some may not exist
    size_t count;
    StringList variables; // NAME=VALUE, by which a manager finds its folder when HOME is another
    StringList copies;    // names of small files in the home that the account's home needs too
} Needs;

// Adds what `path` needs. It is real: a folder on PATH, or a program.
void installation_needs(const char *path, bool is_folder, Needs *needs);
// Whether it lies in the folder of a version manager.
bool installation_is_managed(const char *path);
// Adds the places in a runtime's or a manager's folder that stay hidden, such as credentials among the libraries.
void installation_find_exceptions(const char *folder, StringList *found);
// Does nothing if there is a root at that path already. `names` is borrowed.
void needs_add(Needs *needs, const char *path, Role role, const char *names, const char *program_folder);
void needs_free(Needs *needs);
