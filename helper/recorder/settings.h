// The administrator's settings for the log, and the state of the administrator's other files.
#pragma once

#include "lib/base/json.h"

typedef struct {
    uint64_t file_size; // a file this large is closed
    uint64_t keep_ms;   // how long a closed file is kept; 0 for ever
    bool syslog;
} AuditSettings;

// A missing file gives the defaults.
bool audit_settings_load(const char *path, AuditSettings *settings, Error *error);
// An object from the path of each file that steers the service to its hash, or null if it is absent.
json_t *audit_settings_digests(void);
