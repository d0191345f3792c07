// The places in a project from which the caller's PATH finds programs.
#pragma once

#include "lib/base/list.h"

// What a place starts with if it stands for a relative entry, which counts from whatever folder the person is in.
#define SEARCH_PATH_ANYWHERE "/**/"

// Adds each place once, written as in a .gitignore: "/bin" from the project's top, which is "/.", or "/**/bin". A place
// is a folder, or a file that a link in one of PATH's other folders leads to. It need not exist. `project` is a real
// path.
void search_path_find(const char *project, StringList *places);
