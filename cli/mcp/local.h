// An MCP server that is inside a sandbox runs commands in that same sandbox, so each sees the files that the last left.
#pragma once

#include "cli/mcp/rpc.h"

typedef json_t *LocalWrapper(json_t *answer);

// Runs the command that the request's job holds. The result is what `wrap` makes of the answer, which it takes over.
// A timeout of 0 is none.
void local_run(Request *request, uint64_t timeout_ms, bool keeps_secrets, LocalWrapper *wrap);
// The method "sandvault/run", which docs/mcp.md describes.
RpcHandler local_serve_run;
