// agent.login: how an agent logs in to a subscription, and where it keeps the tokens. docs/login.md has its members.
#pragma once

#include "lib/policy/policy.h"

// It points into the JSON that it was read from. A list that is left out is NULL.
typedef struct {
    const json_t *arguments; // that make the program log in
    const json_t *ports;     // to which the browser returns
    const char *secret;      // the entry of `secrets` that says where the access token may go
    const json_t *unless;    // variables of keys, any of which is used in place of the login
    const char *token_url;
    const json_t *never; // request rules for what the access token must not do
    const char *refresh_placeholder;
    const json_t *keep;     // members of a token reply that the agent may see
    const json_t *claims;   // the same of the ID token
    const char *file;       // in the home
    const json_t *contents; // a template for that file's members
} LoginRules;

// Checks the value of agent.login.
bool login_rules_read(const json_t *value, LoginRules *rules, Error *error);
// False if the policy has no agent.login.
bool login_rules_find(const Policy *policy, LoginRules *rules);
