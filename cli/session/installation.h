// What a program needs around it. The rule is to show as little as will run: a version manager's folder or a
// self-contained runtime whole, and otherwise a bin folder with its libraries, or the one file.
#pragma once

#include "lib/base/list.h"

#define AUTO_NEEDS AUTO(needs_free)

typedef struct {
    StringList paths;       // to share, the one with the programs first; some may not exist
    StringList variables;   // NAME=VALUE, by which a manager finds its folder when HOME is another
    StringList copies;      // names of small files in the home that the account's home needs too
    bool is_self_contained; // the links in its bin folder lead nowhere else
} Needs;

// `path` is real: a folder on PATH, or a program.
void installation_needs(const char *path, bool is_folder, Needs *needs);
// Whether it lies in the folder of a version manager.
bool installation_is_managed(const char *path);
// Adds the files at the top of a shared folder that look like credentials, and those that tools keep deeper.
void installation_find_credentials(const char *folder, StringList *found);
// Whether a program, or one in a folder, runs for its owner alone, as after `chmod u+x`. If so, what else lies there
// and is closed to others is added to `owners_files`.
bool installation_needs_owner(const char *path, StringList *owners_files);
void needs_free(Needs *needs);
