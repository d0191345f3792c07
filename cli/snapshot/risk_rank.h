// Which changes a person should look at before any other.
#pragma once

#include "cli/snapshot/changes.h"
#include "cli/snapshot/risk.h"

typedef enum { CONCERN_CODE, CONCERN_PERMISSIONS, CONCERN_HARD_LINK, CONCERN_COUNT } Concern;

// How the change could make the caller's own tools run code, judging a git configuration by its keys.
Risk concern_risk(ObjectStore *store, const char *path, const Entry *before, const Entry *after);
// A few words on why the change raises `concern`, or NULL if it does not.
char *concern_describe(ObjectStore *store, const Change *change, Concern concern);
