// RUNS AS ROOT: `sandvault setup`, which installs and starts the service. It can be run again at any time.
#pragma once

#include "lib/base/list.h"

typedef struct {
    const StringList *users; // to enrol
    const char *volume;      // NULL to keep the present one
    uint64_t spare_accounts;
} SetupRequest;

// Checks the users that were named. If there are none, it adds whoever ran sudo. Changes nothing on the host.
bool setup_choose_users(StringList *users, Error *error);
bool setup_run(const SetupRequest *request, Error *error);
