// The administrator's helper.conf: lines of `key = value`, and comments after #. A missing file means the defaults.
#pragma once

#include <stdint.h>

#include "lib/base/error.h"
#include "lib/base/layout.h"

typedef struct {
    uint64_t first_uid, last_uid;        // for project accounts
    uint64_t max_projects, max_sessions; // for each caller
    char volume[VOLUME_PATH_SIZE];       // holds homes/ and shared/
} Settings;

bool settings_parse(const char *text, Settings *settings, Error *error);
bool settings_read(Settings *settings, Error *error);
