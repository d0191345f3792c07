// The session's policy on the service's side: what the caller asked for, within the administrator's ceiling.
#pragma once

#include "helper/supervisor/dispatch.h"
#include "lib/policy/policy.h"

// Clamped to the ceiling, with the ceiling's own rules added, so that it is all that a gateway needs.
// Each secret left in it has a url and a value. Valid from the moment the request is accepted.
const Policy *session_policy(void);
// The real value of one of session_policy()->secrets, from the CLI or the store. Of one that is
// renewed, it is the first.
const char *session_secret_value(const Secret *secret);
// The names of the organisation's secrets among them, whose values the caller may use but must not learn.
const StringList *session_organisations_secrets(void);
// Empty where the administrator has set none.
const Policy *session_ceiling(void);

// Holds supervisor.policy and supervisor.plan to the ceiling, and finds each secret's value. `values` has NAME=VALUE
// for those that the CLI has found, in a variable, a command's output or a file.
bool session_policy_accept(const StringList *values, Error *error);
// Tells the person which secrets were left out, once the session runs.
void session_policy_warn(void);

Handler session_policy_check; // REQUEST_POLICY_CHECK
