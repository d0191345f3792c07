// The questions about changes to a repository, whether they come over HTTPS or over SSH. Here `approve --for` covers
// further changes to that repository, and not just the same question again.
#pragma once

#include "helper/supervisor/approvals.h"
#include "lib/proto/git_protocol.h"

// approvals_ask, for a `repository` such as "github.com/acme/app.git". It records each change that is let through. The
// handler may run from within this call.
void git_approvals_ask(const char *repository, GitChange change, const char *question, ApprovalHandler *handler,
                       void *context);
// Forgets every wait with this context, whose handler then never runs.
void git_approvals_cancel(const void *context);
