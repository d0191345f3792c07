// The filters for git's own two services.
#pragma once

#include "cli/git_bridge/relay.h"

// Start one as {0}.
typedef enum { PUSH_UNJUDGED, PUSH_APPROVED, PUSH_EMPTY } PushState;

// All passes: git-upload-pack changes nothing.
ConversationFilter fetch_filter;
// Holds back all that git sends until the person has approved its list of refs. Its state is a PushState.
ConversationFilter push_filter;
