// Making the caller the owner of what an agent made in a share. Linux lets only root change an owner. On macOS a user
// can take a file whose ACL gives them that right.
#pragma once

#include "lib/base/list.h"
#include "lib/proto/project_info.h"

extern const bool take_over_is_possible;

// Takes all in an open folder that belongs to one of these projects' accounts. No session may be able to write there
// meanwhile. It follows no link, and leaves a set-ID file, a pipe or socket, and a file with a hard link outside.
// It also leaves each folder whose guard_inode_text is in `spared`, though not what that holds.
bool take_over(int folder, const ProjectList *projects, const StringList *spared, Error *error);
