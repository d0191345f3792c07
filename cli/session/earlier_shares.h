// What was shared for writing by releases that kept no list of it.
#pragma once

#include "cli/fs/writable_list.h"

// Asks the registry, the histories and the audit log.
WritableSeeder earlier_shares_find;
