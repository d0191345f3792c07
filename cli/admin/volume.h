// RUNS AS ROOT, in `setup --volume`: keeping the accounts' homes and shared folders on a volume of their own.
#pragma once

#include "lib/base/settings.h"

// Checks a folder and makes it the volume, in `settings` and in helper.conf, whose other lines stay as they are.
bool volume_choose(const char *path, Settings *settings, Error *error);

// The platform's part: whether the folder's file system keeps owners and ACLs.
bool volume_check_file_system(const char *path, Error *error);
