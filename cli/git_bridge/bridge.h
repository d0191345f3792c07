// The two ends of a call from git. lib/proto/git_protocol.h has the path between them.
#pragma once

#include "lib/base/list.h"

// Inside, as git's SSH command and as its signing program. `words` are the arguments that git gave. Each returns the
// exit status, or -1.
int git_stub_ssh(const StringList *words, Error *error);
int git_stub_sign(const StringList *words, Error *error);
// Outside, as the caller: serves one call. The last two arguments are those of cli/git_bridge/call.h's GitCall.
void git_bridge_serve(int stub, int supervisor, const StringList *settings, const char *settings_fault);
