// Names that the root helper and the writer of a session's profile must agree on.
#pragma once

#include "lib/base/layout.h"

// Each of these takes a session's ID after it. The first marks its denials in the system log.
#define SEATBELT_TAG_PREFIX "sandvault-session-"
#define SEATBELT_AGENT_ROOTS LAYOUT_RUN "/agents"
