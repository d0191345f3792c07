// The simctl commands that a session may ask for. The agent's words are never passed on as they came: each is matched
// against a table or a set of characters, and the real command line is built anew from the result.
#pragma once

#include "lib/base/list.h"

#define AUTO_SIMCTL_REQUEST AUTO(simctl_request_free)

typedef enum { VERB_LIST, VERB_BOOT, VERB_INSTALL, VERB_LAUNCH, VERB_SCREENSHOT, VERB_LOG, VERB_SHUTDOWN } SimctlVerb;

// Start one as {0}.
typedef struct {
    SimctlVerb verb;
    char *device;         // as typed; it is only compared with the names and IDs that simctl lists
    char *subject;        // the app's path, the bundle ID, the screenshot's path, or "show" or "stream"
    StringList options;   // checked, and ready for simctl
    StringList arguments; // the same: what to list, or the app's own arguments
    StringList filters;   // checked predicates, which can only narrow a log
} SimctlRequest;

// `words` follow "simctl". A refusal of the command lists those that work.
bool simctl_request_parse(const StringList *words, SimctlRequest *request, Error *error);
void simctl_request_free(SimctlRequest *request);

// Whether it can be a name in a question, a predicate or a command line: no slash, quote or control, and no dash or dot
// first.
bool simctl_is_plain(const char *text);
bool simctl_is_bundle_id(const char *text);
