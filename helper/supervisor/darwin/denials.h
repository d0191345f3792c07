// What Seatbelt refused this session, as the system log tells it. The log may be late, or leave some out.
#pragma once

#include "lib/base/error.h"

// Takes the log's stream from the guest's socket, where root left it, and watches it.
bool denials_watch(Error *error);
