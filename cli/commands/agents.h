// The commands that run an agent. Each is a preset with an `agent` key.
#pragma once

#include "cli/session/session.h"
#include "lib/proto/login_tokens.h"

extern const Option agent_options[]; // --native-install

// The command for a preset of the caller's or the administrator's. NULL if there is no such agent.
// It lasts until the next call.
const Command *agent_find_command(const char *name);
// For a session's `adjust`. Makes its command the agent's program, with no arguments yet. That runs through
// sandvault-enter, which prepares the agent's home as the preset says.
bool agent_set_command(Session *session, Error *error);
// For the same step. Tells the service that the session is to use, or to make, the login of its preset.
bool agent_ask_for_login(const Session *session, LoginPurpose purpose, Error *error);
