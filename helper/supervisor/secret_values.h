// Secrets whose value can change while the session runs. The gateway asks for such a value at its first use, when its
// time is up, and when a server has refused it. It asks one question at a time about each secret.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/base/list.h"

// Must lead to one call of secret_values_answer or secret_values_refuse, now or later, and must not block. `stale` is
// the value that the gateway has, or "" if it has none. `was_refused` says that a server has refused that
// value, and not just that its time is up. The two texts last only for the call.
typedef void SecretRenewer(const char *name, const char *stale, bool was_refused, uint64_t question);

// Call it before the gateway starts.
void secret_values_on_renewal(const char *name, SecretRenewer *renew);
void secret_values_forget_renewers(void);
const StringList *secret_values_renewable(void);

// `lasts_ms` is 0 if the value's end is not known.
void secret_values_answer(uint64_t question, const char *value, uint64_t lasts_ms);
// The agent sees the reason.
void secret_values_refuse(uint64_t question, const char *reason);

Handler secret_values_take_question; // GATEWAY_ASK_VALUE
