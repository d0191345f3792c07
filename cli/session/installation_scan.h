// Which parts of an installation are programs and their libraries. Everything else in it is taken to be private.
//
// Modes alone cannot tell: under a closed home all files are open to others, and under a umask of 077 none is. So an
// entry is shown only if its name or its contents are of a listed kind. Modes then narrow that: where a folder has
// entries that are open to others, one that is closed was closed on purpose, and is shown only if it is a program.
#pragma once

#include "lib/base/list.h"

#define AUTO_PART AUTO(part_free)

// What a folder is for, which decides what in it is shown.
typedef enum {
    ROLE_NONE,      // nothing
    ROLE_PROGRAMS,  // bin: programs, and libraries beside them
    ROLE_LIBRARIES, // lib, libexec, include: the same at any depth, and the folders of programs and languages
    ROLE_DATA,      // share: the folders of programs and languages
    ROLE_OWN,       // a program's own folder: all that is open to others, or else as ROLE_LIBRARIES
    ROLE_VENV,      // a Python virtual environment: its settings, and its folders in the roles above
    ROLE_LISTED,    // a runtime or a version manager: programs, and the entries that `names` lists, whole
    ROLE_VERSIONS,  // a version manager's runtimes: all that is open to others, or else each as ROLE_LISTED
    ROLE_WHOLE,     // all of it
} Role;

// The top folder of something to show, or one program.
typedef struct {
    char *path; // real
    Role role;
    const char *names;    // for ROLE_LISTED: patterns, with blanks between them
    char *program_folder; // whose programs' names say which folders are their own; NULL if an agent could write it
} Root;

// A file or folder that is shown.
typedef struct Part Part;
struct Part {
    char *path;
    bool is_folder;
    bool is_open;   // the account needs none of the owner's rights to use it
    bool is_whole;  // nothing in it was judged
    bool has_links; // it holds links that are needed, which exist only if the folder itself is shared
    Part *parts;
    size_t count;
    StringList hidden; // the paths of its other entries
};

// `others` are paths that are shared in their own right. They are left alone, and the way to each is kept open.
// False if there is nothing to show.
bool installation_scan(const Root *root, const StringList *others, Part *part);
void part_free(Part *part);
