// Moving aside what no snapshot can give back, in place of deleting it. It takes a rename, so it needs no room on the
// disk. A path keeps its name below a folder of the change's own, in the first of these on the project's file system:
//
//   STATE/aside/LABEL    PROJECT.sandvault-aside/LABEL    PROJECT/.sandvault-aside/LABEL
//
// Only the person ever deletes what is there.
#pragma once

#include <sys/stat.h>

#include "cli/fs/transaction.h"
#include "lib/base/list.h"

#define ASIDE_IN_STATE "aside"
#define ASIDE_NAME ".sandvault-aside"
// The folder below a label for what waits to be moved to a path, since what is there now may be set aside too.
#define ASIDE_WAITING ".sandvault-waiting"

enum { ASIDE_PLACES = 3 };

// Start one with its first three fields, and end it with aside_free.
typedef struct {
    const char *project;      // its real path
    const char *label;        // the name of this change's folder
    const StringList *others; // the labels of earlier changes from which things may come back; may be NULL
    StringList moved;         // each absolute path that this change has moved something to
    int place;                // the one that worked last
} Aside;

// Moves `path`, whose folder is open as `folder`, to `label_path` below the label. Sets errno when it returns false.
bool aside_put(Aside *aside, Transaction *transaction, int folder, const char *path, const char *label_path);
// Whether anything lies aside under this label.
bool aside_has_label(const Aside *aside, const char *label);
// Whether `path` lies aside with this inode, under any of the labels.
bool aside_holds(const Aside *aside, const char *path, ino_t inode);
// Moves it back into `folder`, replacing nothing. Sets errno when it returns false.
bool aside_take(Aside *aside, Transaction *transaction, int folder, const char *path, ino_t inode);
// Adds the absolute path of each thing that this change has left aside.
void aside_list(const Aside *aside, StringList *paths);
// Adds the path of each of the three places that holds something. The first is shared by all projects.
void aside_list_places(const char *project, StringList *paths);
void aside_free(Aside *aside);
