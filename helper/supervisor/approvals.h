// The session's questions to its caller. Each waits in a queue for `approve` or `deny`. After the policy's
// limits.approval, the answer is no. Only the caller's own control connections can answer.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/policy/policy.h"

// `lasts_ms` is what `approve --for` gave, or 0 for the rest of the session. `reason` says why not, and is "" for yes.
typedef void ApprovalHandler(bool approved, uint64_t lasts_ms, const char *reason, void *context);

// Asks a question such as "push to github.com/a/b". `text` may be hostile. The handler runs exactly once, from the
// loop and never from within this call, unless it is cancelled. Equal questions that wait together share one answer.
void approvals_ask(const char *text, ApprovalHandler *handler, void *context);
// Asks to allow a normalised host; ANY_PORT stands for 80 and 443. The answer is no, and nobody is asked, if a deny
// rule, --offline or the ceiling forbids it. `handler` may be NULL: a yes also reaches the ApprovalGrantHandler.
void approvals_ask_host(const char *host, uint16_t port, ApprovalHandler *handler, void *context);
// Forgets every wait with this context, whose handler then never runs.
void approvals_cancel(const void *context);

// Runs for each approved host, whoever asked, before the asker's handler. `rule` is an entry for network.allow.
typedef void ApprovalGrantHandler(const char *rule, uint64_t lasts_ms);
void approvals_on_grant(ApprovalGrantHandler *handler);

// What `sandvault ask` asks, in the agent's own words. It is listed as such, and grants nothing.
void approvals_ask_agent(const char *text, ApprovalHandler *handler, void *context);
// approvals_ask_host, with the agent's reason, which may be "".
void approvals_ask_host_because(const char *host, uint16_t port, const char *reason, ApprovalHandler *handler,
                                void *context);

Handler approvals_list;   // CONTROL_APPROVALS
Handler approvals_answer; // CONTROL_ANSWER
