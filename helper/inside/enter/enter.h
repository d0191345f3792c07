// sandvault-enter runs inside, as the account, and becomes the agent. Only here is it known which keys the gateway
// brokers, and only the account may read what an agent has left in its home.
#pragma once

#include "lib/base/json.h"

// template.c: a copy of `value` with each ${NAME} in its strings and its members' names filled in.
json_t *template_fill(const json_t *value);

// settings.c. `always` and `for_now` map files in the home to objects to merge into them. What `for_now` held at this
// agent's last start is taken out first.
void settings_apply(const char *program, json_t *always, json_t *for_now);
// Keeps the note about the sandbox at the top of a file in the home.
void settings_add_note(const char *name);
// A failure to prepare is no reason not to start.
void enter_warn(const Error *failure);
